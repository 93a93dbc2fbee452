"""Running a shell command so that nothing of it outlasts the wait."""

import asyncio
import codecs
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from chatbot import background
from chatbot.errors import ChatbotError
from chatbot.settings import Settings
from chatbot.text import COLOUR_CODE, printable

_SECRET = re.compile(r"(?i)(KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|_PAT)(_|$)")


def program() -> list[str]:
    """The user's shell, with the option that a command follows."""
    if chosen := os.environ.get("SHELL"):
        return [chosen, "-c"]
    return ["powershell", "-Command"] if sys.platform == "win32" else ["/bin/sh", "-c"]


def without_keys(settings: Settings) -> dict[str, str]:
    """The environment, less all that came from a `.env` or looks like a secret."""
    return {
        name: value
        for name, value in os.environ.items()
        if settings.is_from_environment(name)
        and not (_SECRET.search(name) or re.search(r"://[^/\s]*:[^/\s]*@", value))
        and settings.redact(value) == value
    }


async def run(
    command: str,
    *,
    characters: int,
    folder: Path | None = None,
    environment: dict[str, str] | None = None,
    seconds: float | None = None,
    show: Callable[[str], object] = str,
) -> str:
    """What it printed and how it ended. Of a long output, the beginning and the end."""
    try:
        process = subprocess.Popen(
            [*program(), command],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise ChatbotError(f"Cannot run {program()[0]}: {error.strerror}.") from error
    output, loop, left_out = "", asyncio.get_running_loop(), 0

    def read() -> None:
        nonlocal output, left_out
        assert process.stdout
        decoder, head = codecs.getincrementaldecoder("utf-8")("replace"), characters // 4
        with process.stdout:
            while data := os.read(process.stdout.fileno(), 1 << 16):
                text = decoder.decode(data)
                if not left_out:
                    loop.call_soon_threadsafe(show, COLOUR_CODE.sub("", text))
                excess = max(0, len(output) + len(text) - characters)
                output, left_out = output + text, left_out + excess
                output = output[:head] + output[head + excess :]

    reading = asyncio.wrap_future(background.start(read))
    try:
        ending = f"exit code {await asyncio.wait_for(background.in_thread(process.wait), seconds)}"
    except TimeoutError:
        ending = f"stopped at the time limit of {seconds:g} s"
    finally:
        _end_with_children(process.pid)
    await asyncio.wait([reading], timeout=1)
    gap = f"\n[{left_out:,} characters are left out]\n" if left_out else ""
    text = output[: characters // 4] + gap + output[characters // 4 :]
    return f"{printable(COLOUR_CODE.sub('', text)).rstrip()}\n[{ending}]".lstrip("\n")


def _end_with_children(pid: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        else:
            os.killpg(pid, signal.SIGKILL)
