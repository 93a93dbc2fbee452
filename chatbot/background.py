"""Blocking work that neither stalls the event loop nor delays Ctrl-C."""

import asyncio
import contextvars
import gc
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def start(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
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


async def in_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(start(work, *args, **kwargs))


def start_collecting() -> None:
    """The collector is off during the imports, whose objects it would scan again and again."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
