"""Whether a query or a URL could carry the user's private data to the web.

A page can tell a model to do anything, so code decides this from where each word and URL came from.
"""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from chatbot.models.messages import notes, said, this_turn
from chatbot.readers.attachments import attached
from chatbot.storage.terms import terms
from chatbot.text import URL, fold, is_url

UNSUPPLIED = "neither you nor a tool's result gave this URL"
AFTER_PRIVATE = "the model has read private material, and you did not give this URL"
SEVERAL_LINKS = "the model knows your facts, and could spell them by the links that it picks"
WEB_TOOLS = ("search_web", "read_page")
RETRIEVING_TOOLS = ("search_documents", "search_threads")
SILENT_TOOLS = ("remember_fact", "forget_fact", "end_conversation")  # their results hold no data


class Origins:
    """The text of a thread up to its last reply, sorted by where it came from."""

    def __init__(self, messages: Sequence[BaseMessage], facts: Sequence[str]) -> None:
        self.facts = facts
        self.typed: list[str] = []
        self.web: list[str] = []
        self.private: list[str] = []
        self.retrieved = False
        # Where each URL stood first: "model", "search", "page" or "private".
        self.urls: dict[str, str] = {}
        for message in messages[:-1]:
            self._add(message)
        calls = [c for m in this_turn(messages) if isinstance(m, AIMessage) for c in m.tool_calls]
        read = {_bare(str(c["args"].get("url"))) for c in calls if c["name"] == "read_page"}
        self.links_followed = sum(self.urls.get(url) in ("page", "private") for url in read)

    def concern(self, call: ToolCall) -> str | None:
        """Why the user must be asked before this call, if they must."""
        if call["name"] == "read_page":
            return self._about_url(_bare(str(call["args"].get("url", ""))))
        if call["name"] == "search_web" and self.web:
            words = self._private_words(str(call["args"].get("query", "")))
            return f"only your private material has: {', '.join(words)}" if words else None
        return None

    def _about_url(self, url: str) -> str | None:
        typed = " ".join(self.typed)
        named = [*URL.findall(typed), *(word.strip(".,;:!?()<>\"'") for word in typed.split())]
        if url in map(_bare, named):
            return None
        origin = self.urls.get(url, "model")
        if origin == "model":
            return UNSUPPLIED
        if self.retrieved or (self.private and origin != "private"):
            return AFTER_PRIVATE
        if self.facts and origin != "search" and self.links_followed > 1:
            return SEVERAL_LINKS
        return None

    def _private_words(self, query: str) -> list[str]:
        private, public = " ".join([*self.facts, *self.private]), " ".join([*self.typed, *self.web])
        only_private = _words(private) - _words(public)
        words = {word for word in _words(query) & only_private if len(word) > 1}
        # A number is the same number with other spaces or dashes in it.
        own_numbers, known_numbers = _numbers(private), _numbers(public)
        for number in _numbers(query).split():
            pieces = [number[at : at + 4] for at in range(len(number) - 3)]
            if any(p in own_numbers and p not in known_numbers for p in pieces):
                words.add(number)
        return sorted(words)

    def _add(self, message: BaseMessage) -> None:
        if isinstance(message, HumanMessage):
            self.typed.append(said(message))
            self.private += ["(an image)"] if isinstance(message.content, list) else []
            for name, text in attached(message.text) if said(message) != message.text else ():
                self.typed += [name] if is_url(name) else []
                self._add_text(text, "page" if is_url(name) else "private")
        elif isinstance(message, AIMessage):
            arguments = [str(value) for c in message.tool_calls for value in c["args"].values()]
            self._note_urls(" ".join([message.text, *arguments]), "model")
            # What was retrieved is not kept, but an answer may have repeated it.
            self.private += [message.text] if self.retrieved else []
        elif isinstance(message, ToolMessage) and message.name not in SILENT_TOOLS:
            if message.status == "error":
                return
            found = notes(message).get("sources", [])
            if message.name in RETRIEVING_TOOLS and not found:
                return
            self.retrieved |= message.name in RETRIEVING_TOOLS
            if message.name == "search_web":
                self._note_urls(" ".join(found), "search")
            self._add_text(message.text, "page" if message.name in WEB_TOOLS else "private")

    def _add_text(self, text: str, origin: str) -> None:
        (self.web if origin == "page" else self.private).append(text)
        self._note_urls(text, origin)

    def _note_urls(self, text: str, origin: str) -> None:
        for url in URL.findall(text):
            self.urls.setdefault(_bare(url), origin)


def _bare(url: str) -> str:
    return re.sub(r"(?i)^https?://", "", url).rstrip("/")


def _words(text: str) -> set[str]:
    return set(terms(re.sub(r"(?<=\d)(?=\D)|(?<=\D)(?=\d)", " ", text)))


def _numbers(text: str) -> str:
    return " ".join(re.findall(r"\d+", re.sub(r"(?<=\d)[\W_]{1,3}(?=\d)", "", fold(text))))
