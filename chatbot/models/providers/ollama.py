"""Ollama, which would cut a long prompt without a word."""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx
from langchain_core.outputs import ChatGenerationChunk
from langchain_ollama import ChatOllama

from chatbot import network
from chatbot.models.choice import Choice
from chatbot.models.providers import Fields
from chatbot.settings import Settings
from chatbot.tuning import Tuning

CONTEXT = 16_384
SPELLING = {"max_tokens": "num_predict", "effort": "think"}


class Ollama(ChatOllama):
    """Says why a reply ended in the words that LangChain uses for the other providers."""

    async def _astream(self, *positional: Any, **named: Any) -> AsyncIterator[ChatGenerationChunk]:
        async for chunk in super()._astream(*positional, **named):
            if (about := chunk.generation_info) and about.get("done"):
                about["normalized_finish_reason"] = about.get("done_reason") or "stop"
            yield chunk


def connect(choice: Choice, settings: Settings, timeout: float, refused: Any) -> Ollama:
    client = {"headers": {"Authorization": f"Bearer {choice.key or 'none'}"}, "timeout": timeout}
    return Ollama(
        model=choice.model,
        base_url=choice.url,
        client_kwargs=client | network.connection(choice.url) | {"auth": _uncut},
        reasoning=True,  # only to be given the thoughts: `think` says whether to have any
        profile={"max_input_tokens": CONTEXT},
        require_finish_signal=True,
    )


def spell(client: Ollama, tuning: Tuning) -> Fields:
    fields = {SPELLING.get(name, name): value for name, value in tuning.items()}
    return fields | ({"think": False} if tuning.get("effort") == "off" else {})


def arguments(fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
    options = dict(fields)
    outer = {name: options.pop(name, None) for name in ("think", "keep_alive")}
    return outer | {"options": options, "format": schema}


def _uncut(request: httpx.Request) -> httpx.Request:
    """Ask for an error instead. Ollama's client has no argument for it; this hook may add it."""
    del request.headers["content-length"]
    return httpx.Request(
        request.method,
        request.url,
        headers=request.headers,
        json=json.loads(request.content) | {"truncate": False},
        extensions=request.extensions,
    )
