"""Copying an answer."""

import base64
import sys

import pyperclip

from chatbot.errors import ChatbotError
from chatbot.terminal.blocks import parse
from chatbot.text import printable


def last_code(markdown: str) -> str:
    nodes = [node for block in parse(markdown) for node in block.walk()]
    blocks = [node.content for node in nodes if node.type in ("fence", "code_block")]
    if not blocks:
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
