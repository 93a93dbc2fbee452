"""Asking the user: the prompt with its keys, history and completion, and short questions."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import groupby
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.typeahead import clear_typeahead, store_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import ConditionalContainer, HSplit, Layout, SearchBufferControl
from prompt_toolkit.output import Output, create_output
from prompt_toolkit.shortcuts import CompleteStyle

from chatbot.errors import Interrupted
from chatbot.terminal.input_wrap import WordWrap

LABEL = "bold ansicyan"


def _in_runs(presses: list[KeyPress]) -> list[KeyPress]:
    """Characters that arrive together are inserted together, which is a hundred times faster."""
    merged: list[KeyPress] = []
    for is_text, run in groupby(presses, lambda press: len(press.key) == 1):
        first, *rest = run  # the first may complete a key such as Alt-B
        if is_text and rest:
            rest = [KeyPress(Keys.BracketedPaste, "".join(press.data for press in rest))]
        merged += [first, *rest]
    return merged


@cache
def terminal() -> tuple[Input, Output]:
    keys, output = create_input(), create_output(always_prefer_tty=True)
    # Nothing here needs the cursor's position, and asking for it delays every prompt.
    output.enable_cpr = False  # type: ignore[attr-defined]
    read_keys = keys.read_keys
    keys.read_keys = lambda: _in_runs(read_keys())  # type: ignore[method-assign]
    # An Enter typed during start-up arrives as Ctrl-J, which would only start a new line.
    with keys.raw_mode():
        early = keys.read_keys()
    enter = KeyPress(Keys.ControlM, "\r")
    store_typeahead(keys, [enter if key.key == Keys.ControlJ else key for key in early])
    return keys, output


class Words(Completer):
    """Commands at the start of the line, then the command's own choices, and paths anywhere."""

    def __init__(self, choices: Callable[[str, str], Iterable[str] | None]) -> None:
        self._choices = choices

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        line = document.text_before_cursor
        command, space, rest = line.partition(" ")
        word = rest if space else command
        choices = self._choices(command if space else "", word) if line.startswith("/") else None
        if found := [choice for choice in choices or () if choice.startswith(word)]:
            return [Completion(choice, -len(word)) for choice in found]
        path = rest if command in ("/file", "/export") else line.rpartition(" ")[2]
        path = path.removeprefix("@")
        return PathCompleter(expanduser=True).get_completions(Document(path), complete_event)


class Prompt:
    def __init__(self, history: list[str], completer: Completer) -> None:
        bindings = KeyBindings()

        @bindings.add("c-j")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        keys, self._output = terminal()
        self._wrap = WordWrap(0)
        self._session: PromptSession[str] = PromptSession(
            input_processors=[self._wrap],
            history=InMemoryHistory(history),
            completer=completer,
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            key_bindings=bindings,
            enable_open_in_editor=True,
            enable_suspend=True,
            tempfile_suffix=".md",
            interrupt_exception=Interrupted,
            input=keys,
            output=self._output,
        )
        # Of the session's layout only the two input lines are used. The rest, menus and toolbars
        # that are never shown, would be measured and searched for bindings with every key.
        line, windows = self._session.layout.current_window, self._session.layout.find_all_windows()
        search = next(each for each in windows if isinstance(each.content, SearchBufferControl))
        typing = ConditionalContainer(line, ~is_searching)
        searching = ConditionalContainer(search, is_searching)
        self._session.app.layout = self._session.layout = Layout(HSplit([typing, searching]), line)

    async def read(self) -> str | None:
        """None for Ctrl-D. Ctrl-C abandons the line."""
        while True:
            with suppress(Interrupted):
                return await self.edit("query: ", "")

    async def edit(self, label: str, text: str) -> str | None:
        """The text as the user leaves it. None for Ctrl-D; Ctrl-C raises `Interrupted`."""
        self._wrap.indent = len(label)
        try:
            text = await self._session.prompt_async(
                [(LABEL, label)], default=text, handle_sigint=False
            )
        except EOFError:
            return None
        # So that text pasted during the reply is one message too.
        self._output.enable_bracketed_paste()
        self._output.flush()
        return text

    def typed_so_far(self) -> str:
        return self._session.default_buffer.text

    def close(self) -> None:
        self._output.disable_bracketed_paste()
        self._output.flush()


async def ask(question: str, *, fresh: bool = False, **options: Any) -> str | None:
    """One line, or None for Ctrl-D. With `fresh`, nothing typed before the question counts."""
    keys, output = terminal()
    if fresh:
        if sys.platform != "win32":
            import termios

            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        while keys.read_keys() or keys.flush_keys():
            pass
        clear_typeahead(keys)
    session: PromptSession[str] = PromptSession(
        question, input=keys, output=output, interrupt_exception=Interrupted
    )
    try:
        return await session.prompt_async(handle_sigint=False, **options)
    except EOFError:
        return None


async def ask_for_key(question: str, letters: str) -> str | None:
    """One of these letters, with no Enter after it. Other keys, and pasted text, do nothing."""
    bindings = KeyBindings()

    @bindings.add(Keys.Any)
    @bindings.add(Keys.Enter)
    @bindings.add(Keys.BracketedPaste)
    def choose(event: KeyPressEvent) -> None:
        pressed = event.key_sequence[0].key.lower()
        if pressed in list(letters):
            event.current_buffer.text = pressed
            event.app.exit(result=pressed)

    return await ask(question, fresh=True, key_bindings=bindings)
