"""Work as a stream of the events that it reports."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Coroutine
from typing import Any

from chatbot.events import Event, listening


class EventStream[T]:
    """`result` is set when `events()` ends. Closing that early cancels the work."""

    result: T

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self._work = work

    async def events(self) -> AsyncGenerator[Event]:
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        loop, thread = asyncio.get_running_loop(), threading.current_thread()

        def hear(event: Event) -> None:
            if threading.current_thread() is thread:
                queue.put_nowait(event)
            else:
                loop.call_soon_threadsafe(queue.put_nowait, event)

        with listening(hear):
            task = asyncio.ensure_future(self._work)
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
        finally:
            if task.cancel():
                await asyncio.wait([task])  # it saves what it has
        self.result = task.result()
