"""Ollama, which would cut a long prompt without a word."""

import json
from collections.abc import AsyncIterator
from typing import Any

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk
from langchain_ollama import ChatOllama

from chatbot.models.choice import Choice
from chatbot.settings import Settings

CONTEXT = 16_384


class Ollama(ChatOllama):
    """Says why a reply ended in the words that LangChain uses for the other providers."""

    async def _astream(self, *positional: Any, **named: Any) -> AsyncIterator[ChatGenerationChunk]:
        async for chunk in super()._astream(*positional, **named):
            if (about := chunk.generation_info) and about.get("done"):
                about["normalized_finish_reason"] = about.get("done_reason") or "stop"
            yield chunk


def connect(choice: Choice, settings: Settings, timeout: float, **options: Any) -> BaseChatModel:
    client = {"headers": {"Authorization": f"Bearer {choice.key or 'none'}"}, "timeout": timeout}
    return Ollama(
        model=choice.model,
        base_url=choice.endpoint or f"http://{choice.place}",
        client_kwargs=client | {"auth": _uncut},
        num_ctx=CONTEXT,
        profile={"max_input_tokens": CONTEXT},
        require_finish_signal=True,
        **options,
    )


def enforce(schema: dict[str, Any]) -> dict[str, Any]:
    return {"format": schema}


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
