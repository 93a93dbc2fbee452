"""Copying an answer."""

import base64
import sys

import pyperclip

from chatbot.errors import ChatbotError
from chatbot.terminal.markdown.blocks import code_blocks
from chatbot.text import printable


def last_code(markdown: str) -> str:
    if not (blocks := code_blocks(markdown)):
        raise ChatbotError("The last answer has no code block.")
    return blocks[-1]


def copy_text(text: str) -> str:
    """Returns what to tell the user."""
    text = printable(text)
    try:
        pyperclip.copy(text)
    except pyperclip.PyperclipException:
        # Over SSH there is no clipboard here, but most terminals take one through OSC 52.
        sys.stderr.write(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\a")
        return "Handed to the terminal's clipboard."
    return "Copied."
