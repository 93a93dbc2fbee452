"""Telling `<think>` reasoning from the answer, in a text that arrives in pieces."""

import re

from chatbot.events import Reasoning, Retracted, Text

OPEN, CLOSE = "<think>", "</think>"
# Some templates put the opening tag into the prompt. A tag that is spoken of is quoted or spaced.
_UNOPENED = re.compile(r"(?<![ `'\"(])</think>|(?<= )</think>(?=\n)")


class Thinking:
    def __init__(self, opened: bool = False, watchful: bool = True) -> None:
        """`opened` is for a model that is known to leave the opening tag out."""
        self.answer: list[str] = []
        self.closed = self.closed_unopened = False
        self._held, self._phase, self._thoughts = "", "start", list[str]()
        self._opened, self._watchful = opened, watchful

    def feed(self, text: str, last: bool = False) -> list[Text | Reasoning | Retracted]:
        text, self._held = self._held + text, ""
        if self._phase == "start":
            if text.lstrip().startswith(OPEN):
                self._phase, self._opened = "thinking", False
                text = text.lstrip().removeprefix(OPEN)
            elif OPEN.startswith(text.lstrip()) and not last:
                self._held = text
                return []
            else:
                self._phase = "thinking" if self._opened else "answer"
        pieces: list[Text | Reasoning | Retracted] = []
        if self._phase == "answer" and (found := self._unopened_tag(text)):
            thought, text = found.string[: found.start()], found.string[found.end() :]
            pieces += [Retracted(), Reasoning(thought)]
            self._phase, self.answer, self.closed, self.closed_unopened = "after", [], True, True
        if self._phase == "thinking":
            thought, tag, text = text.partition(CLOSE)
            if tag:
                self._phase, self.closed = "after", True
            elif not last and (at := thought.rfind("<")) >= 0 and CLOSE.startswith(thought[at:]):
                thought, self._held = thought[:at], thought[at:]
            self._thoughts.append(thought)
            pieces += [Reasoning(thought)] if thought else []
            if last and self._opened and not tag:  # this time it has only answered
                text = "".join(self._thoughts)
        if self._phase == "after" and (text := text.lstrip()):
            self._phase = "answer"
        self.answer += [text] if text else []
        return [*pieces, Text(text)] if text else pieces

    def _unopened_tag(self, text: str) -> re.Match[str] | None:
        if self.closed or not self._watchful or CLOSE not in "".join(self.answer[-9:]) + text:
            return None
        found = _UNOPENED.search("".join(self.answer) + text)
        before = found.string[: found.start()] if found else ""
        return None if OPEN in before or before.count("```") % 2 else found
