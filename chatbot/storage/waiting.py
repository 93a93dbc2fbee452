"""Waiting for SQLite's write lock."""

import sqlite3
import time
from collections.abc import Callable

from chatbot.errors import Interrupted, stop_requested

# How long to wait for another process's write: in all, and once the user has asked to stop.
BUSY_SECONDS, STOPPING_SECONDS = 60, 0.3


def patiently[T](work: Callable[[], T]) -> T:
    """Wait for another process's write lock here: Ctrl-C cannot reach SQLite's own waiting."""
    started = time.monotonic()
    while True:
        try:
            return work()
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - started
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or waited > BUSY_SECONDS:
                raise
            if stop_requested.is_set() and waited > STOPPING_SECONDS:
                raise Interrupted from error
            time.sleep(0.002)
