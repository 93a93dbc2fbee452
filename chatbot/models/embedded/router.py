"""Chooses a tool for a model that cannot call tools itself.

A tool's score adds two weak signs into a strong one: the odds that the model would write its label
after some examples, and how much more the message resembles the tool's examples than ordinary talk.
"""

import hashlib
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from chatbot.errors import ChatbotError
from chatbot.events import Progress, report
from chatbot.models.embedded.phrases import HINTS, ORDINARY, SHOWN
from chatbot.models.embedded.prompt import inert
from chatbot.models.embedded.server import ROUTING_SLOT, Server
from chatbot.models.embeddings import Embedder

ANSWER = "reply"
SHOWN_PER_TOOL = 4
MOST_LABELS = 10
SIMILARITY_WEIGHT = 20
# A message that much nearer to ordinary talk is not worth asking the model about.
HOPELESS = -0.2
# A message that resembles nothing counts as this near to ordinary talk.
UNFAMILIAR = 0.42
# What a tell-tale phrase, such as "search the web", adds to a tool's similarity.
CUE = 0.25
# What a missing argument takes from a score: a tool that can run is preferred.
INCOMPLETE = 3
LONGEST = 240


def _about(tool: BaseTool) -> dict[str, Any]:
    """A tool that brings no examples is known by its description."""
    if tool.name in HINTS:
        return HINTS[tool.name] | (tool.metadata or {})
    return {"examples": [tool.description[:LONGEST], tool.name.replace("_", " ")], "threshold": 3.0}


def find_arguments(tool: BaseTool, said: Sequence[str]) -> dict[str, str] | None:
    """The arguments that the tool's patterns find, or None if a required one is missing.

    `said` is the user's messages, latest first. An id may come from an earlier one.
    """
    found = {}
    for name, pattern in _about(tool).get("patterns", {}).items():
        texts = said if name.endswith("_id") else said[:1]
        matches = (re.search(pattern, text[:2000], re.IGNORECASE | re.DOTALL) for text in texts)
        if match := next(filter(None, matches), None):
            found[name] = next(filter(None, match.groups())).strip()
        elif "default" not in tool.args[name]:
            return None
    return found


class Router:
    def __init__(self, server: Server, embedder: Embedder, model_id: str, cache: Path) -> None:
        self.server, self.embedder, self.model_id = server, embedder, model_id
        self._cache = cache
        self._prefix = ""
        self._vectors: dict[tuple[str, ...], Any] = {}

    def prepare(self, tools: Sequence[BaseTool]) -> str:
        """Have the examples read, from the disk if they were read before."""
        labelled = [about for about in map(_about, tools) if "label" in about][:MOST_LABELS]
        shown = [(text, a["label"]) for a in labelled for text in a["examples"][:SHOWN_PER_TOOL]]
        shown += [(text, ANSWER) for text in SHOWN]
        shown.sort(key=lambda example: hashlib.sha256(example[0].encode()).digest())
        labels = ", ".join([ANSWER, *(about["label"] for about in labelled)])
        prefix = f"Each message to an assistant, and what the assistant should do ({labels}).\n\n"
        prefix += "".join(f"Message: {text}\nAction: {label}\n" for text, label in shown)
        if prefix != self._prefix:
            file = self._cache / hashlib.sha256((self.model_id + prefix).encode()).hexdigest()[:16]
            if not self.server.restore(ROUTING_SLOT, file):
                report(Progress("preparing the model for these tools (only once)"))
                self.server.read(prefix, ROUTING_SLOT)
                self.server.save(ROUTING_SLOT, file, keep=6)
            self._margins("hello", tools)
            self._prefix = prefix
        return prefix

    def choose(self, said: Sequence[str], tools: Sequence[BaseTool]) -> BaseTool | None:
        scores = self.scores(said, tools)
        if chosen := [tool for tool in tools if scores.get(tool.name, 0) > 0]:
            return max(chosen, key=lambda tool: scores[tool.name])
        # People ask "when is my insurance due?" without saying that it is in their notes.
        knowing = (tool for tool in tools if "answers" in _about(tool))
        return next((tool for tool in knowing if _about(tool)["answers"](said[0][:LONGEST])), None)

    def scores(self, said: Sequence[str], tools: Sequence[BaseTool]) -> dict[str, float]:
        """By how much each possible tool passes its threshold."""
        found = {tool.name: find_arguments(tool, said) for tool in tools}
        possible = [t for t in tools if found[t.name] is not None or "asks" in _about(t)]
        if certain := [tool.name for tool in possible if _about(tool)["threshold"] == -math.inf]:
            return {certain[0]: math.inf}
        by_text: dict[str, list[BaseTool]] = {}
        for tool in possible:
            # In "I am vegan. What shall I cook?" only the first sentence may be a fact.
            part = (found[tool.name] or {}).get(_about(tool).get("judged_by", ""))
            by_text.setdefault(" ".join((part or said[0]).split())[:LONGEST], []).append(tool)
        scores: dict[str, float] = {}
        for text, group in by_text.items():
            scores |= self._score(text, said[0][:LONGEST], group, self.prepare(tools))
        return {name: score - INCOMPLETE * (found[name] is None) for name, score in scores.items()}

    def _score(
        self, text: str, whole: str, tools: Sequence[BaseTool], prefix: str
    ) -> dict[str, float]:
        margins = self._margins(text, tools)
        for tool in tools:
            if (cue := _about(tool).get("cue")) and re.search(cue, f"{text}\n{whole}", re.I | re.M):
                margins[tool.name] = margins.get(tool.name, 0) + CUE
        if not (tools := [tool for tool in tools if margins.get(tool.name, 0) > HOPELESS]):
            return {}
        chances = self.server.next_word(inert(f"{prefix}Message: {text}\nAction:"), ROUTING_SLOT)
        scores = {}
        for tool in tools:
            about = _about(tool)
            own, other = (chances.get(about.get("label", ANSWER), 0), chances.get(ANSWER, 0))
            likeness = SIMILARITY_WEIGHT * margins.get(tool.name, 0)
            scores[tool.name] = (
                math.log((own + 1e-4) / (other + 1e-4)) + likeness - about["threshold"]
            )
        return scores

    def _margins(self, message: str, tools: Sequence[BaseTool]) -> dict[str, float]:
        with suppress(ChatbotError):  # without embeddings, the model's odds decide alone
            vector = self.embedder.embed([message])[0]
            ordinary = max(self._likeness(vector, [*SHOWN, *ORDINARY]), UNFAMILIAR)
            return {
                tool.name: self._likeness(vector, examples) - ordinary
                for tool in tools
                if (examples := _about(tool).get("examples"))
            }
        return {}

    def _likeness(self, vector: Any, examples: Sequence[str]) -> float:
        if (key := tuple(examples)) not in self._vectors:
            self._vectors[key] = self.embedder.embed(examples)
        return float((self._vectors[key] @ vector).max())
