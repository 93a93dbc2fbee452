"""Blocking work that neither stalls the event loop nor delays Ctrl-C."""

import asyncio
import contextvars
import gc
import queue
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import cache
from typing import Any


def start[**P, T](work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Run on a daemon thread: Python would wait for an executor's thread at exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


async def in_thread[**P, T](work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(start(work, *args, **kwargs))


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for all synchronous callers: a connection belongs to the loop that opened it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def iterate[T](items: AsyncIterator[T]) -> Iterator[T]:
    """For synchronous callers. Leaving early cancels the work, and waits until it has stopped."""
    passed: queue.SimpleQueue[list[T]] = queue.SimpleQueue()
    stopped = threading.Event()

    async def pass_on() -> None:
        try:
            async for item in items:
                passed.put([item])
        finally:
            passed.put([])
            stopped.set()

    work = asyncio.run_coroutine_threadsafe(pass_on(), _loop())
    try:
        while item := passed.get():
            yield item[0]
        work.result()
    finally:
        if work.cancel():
            stopped.wait(5)


async def on_shared_loop[T](items: AsyncGenerator[T]) -> AsyncGenerator[T]:
    """For callers whose own loop may be another each time, as with `asyncio.run`."""

    async def step() -> list[T]:
        async for item in items:
            return [item]
        return []

    try:
        while item := await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(step(), _loop())):
            yield item[0]
    finally:
        asyncio.run_coroutine_threadsafe(items.aclose(), _loop())


def finish[T](work: Coroutine[Any, Any, T]) -> T:
    """For synchronous callers, also those whose thread has a running loop, as in a notebook."""

    async def result() -> AsyncIterator[T]:
        yield await work

    [value] = iterate(result())
    return value


def start_collecting() -> None:
    """The collector is off during the imports, whose objects it would scan again and again."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
