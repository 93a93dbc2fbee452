"""The errors that a user is meant to read: what happened, and what to do."""

import threading

# Set by Ctrl-C and other signals, for waits that hold up the event loop.
stop_requested = threading.Event()


class Interrupted(Exception):
    """Ctrl-C. Unlike `KeyboardInterrupt`, it may pass through asyncio's tasks."""


class ChatbotError(Exception):
    """Something failed. The message is one or two plain sentences."""

    exit_code = 1


class UsageError(ChatbotError):
    """The command was called wrongly."""

    exit_code = 2


class Paused(ChatbotError):
    """A run waits for an approval that nobody could be asked for."""

    exit_code = 3


class TooLong(ChatbotError):
    """The model's server refused a request as longer than its context."""


class CutOff(ChatbotError):
    """The model stopped before its answer was finished."""

    def __init__(self) -> None:
        super().__init__("The answer was cut off at the model's length limit.")


class NoArticle(ChatbotError):
    """Research has nothing to write from. Going on with the same run would not help."""


def cause(error: BaseException) -> str:
    """One line that says why, also for errors that come in groups or have no message."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(str(error).split())[:500] or type(error).__name__
