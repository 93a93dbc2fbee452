"""One request to a model. When the server refuses a part of it, it goes again without that part."""

import hashlib
import json
import re
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGenerationChunk

from chatbot.events import Notice, report
from chatbot.models.backend import Backend
from chatbot.models.failures import NoTools, Refused
from chatbot.models.messages import notes, text_only, turn_start
from chatbot.models.providers import Fields, adapter
from chatbot.tuning import NAMED, Tuning

OUR_FIELDS = ("stream_options", "cache_control", "include")  # sent without the user's asking
OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
IN_ERRORS = {"reasoning_effort": ("budget", "thinking level")}  # as Gemini speaks of it


@dataclass
class Request:
    backend: Backend
    messages: list[BaseMessage]
    tools: Sequence[Any]
    tuning: Tuning
    arguments: dict[str, Any]  # for the client itself
    schema: dict[str, Any] | None = None
    _fields: Fields = field(default_factory=dict)
    _with_reasoning: bool = True

    async def stream(self) -> AsyncGenerator[ChatGenerationChunk]:
        backend = self.backend
        self.tools = () if "tools" in backend.habits else self.tools
        self._fields = self._accepted(self._spelt(await backend.client()))
        arguments = adapter(backend.choice).arguments(self._fields, self.schema) | self.arguments
        return backend.stream(self._as_sent(), self.tools, **arguments)

    def give_way(self, refusal: Refused) -> bool:
        """Change what the server objects to. False if nothing is left to change."""
        backend, words, start = self.backend, refusal.reason, turn_start(self.messages)
        wants_responses = re.search(r"(?i)/responses|responses (api|endpoint)", words)
        if wants_responses and backend.leave_chat_completions():
            return True
        if name := self._field_named_in(words):
            backend.habits.add(self._habit(name))
        elif isinstance(refusal, NoTools) and self.tools:
            backend.habits.add("tools", lasting=False)
            report(Notice(f"{backend.choice.name} cannot call tools; going on without them"))
        elif any(map(_has_image, self.messages[:start])) and not _has_image(self.messages[start]):
            self.messages = [text_only(m) if _has_image(m) else m for m in self.messages]
            report(Notice("the request was refused, and goes again without the earlier images"))
        elif self.schema is not None:
            self.schema = None  # the prompt asks for it too
        elif self._with_reasoning and any("native" in notes(m) for m in self.messages):
            # Signed reasoning is refused once the prompt before it has changed.
            self._with_reasoning = False
        else:
            return False
        return True

    def _as_sent(self) -> list[BaseMessage]:
        """A provider gets its own reasoning back as it was, and no other's."""
        sent = []
        for message in self.messages:
            if isinstance(message, AIMessage):
                native = dict(notes(message).get("native", {}))
                is_own = native.pop("from", None) == self.backend.choice.service
                use = is_own and self._with_reasoning
                message = message.model_copy(update=native) if use else text_only(message)
            sent.append(message)
        return sent

    def _spelt(self, client: Any) -> Fields:
        """Without what the model's profile rules out."""
        named = {name: self.tuning[name] for name in NAMED if name in self.tuning}
        profile, effort = client.profile or {}, named.get("effort", "")
        levels = profile.get("reasoning_effort_levels", [effort])
        # OpenAI lists `none` as a level. Anthropic has a switch for that.
        can_stop = "none" in levels or self.backend.choice.protocol == "anthropic"
        takes = {
            "temperature": profile.get("temperature", True),
            "effort": profile.get("reasoning_output", True)
            and (effort in levels or (effort == "off" and can_stop)),
        }
        for name in [name for name in named if not takes.get(name, True)]:
            self._say_left_out(f"{name}={named.pop(name)}")
        free = {name: value for name, value in self.tuning.items() if name not in NAMED}
        return adapter(self.backend.choice).spell(client, named) | free

    def _accepted(self, fields: Fields) -> Fields:
        accepted = {}
        for name, value in fields.items():
            names = [name, OTHER_NAME.get(name, name)]
            if good := [n for n in names if self._habit(n) not in self.backend.habits]:
                accepted[good[0]] = value
            elif name not in OUR_FIELDS:
                self._say_left_out(name)
        return accepted

    def _field_named_in(self, words: str) -> str | None:
        """The first that the server names, unless it speaks of a part of a message."""
        places = {
            found.start(): name
            for name, value in self._fields.items()
            for word in (name, *(value if isinstance(value, dict) else IN_ERRORS.get(name, ())))
            if word != "type" and (found := re.search(rf"(?i)\b{re.escape(word)}(ing)?\b", words))
        }
        about_a_message = re.search(r"\b(messages|input)[.\[]\d", words)
        return places[min(places)] if places and not about_a_message else None

    def _habit(self, name: str) -> str:
        """An option may be refused for its value, or beside another, so all of them count."""
        options = json.dumps({} if name in OUR_FIELDS else self.tuning, sort_keys=True, default=str)
        return f"{name} {hashlib.sha256(options.encode()).hexdigest()[:12]}"

    def _say_left_out(self, what: str) -> None:
        report(Notice(f"{self.backend.choice.model} does not take {what}, so it is left out"))


def _has_image(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and isinstance(message.content, list)
