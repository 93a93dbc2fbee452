"""A choice becomes one of LangChain's chat models. Each protocol's habits have a file here."""

from collections.abc import Container
from importlib import import_module
from typing import Any, Protocol, cast

from langchain_core.language_models import BaseChatModel

from chatbot import network
from chatbot.errors import UsageError, cause
from chatbot.models.choice import Choice
from chatbot.settings import Settings
from chatbot.tuning import Tuning

STALL_SECONDS = 120
# `ChatModel` retries, since the clients neither say that they wait nor retry within a stream.
# It is the connection that times out, so a server's pings keep a long thought alive.
STREAMING: dict[str, Any] = {
    "max_retries": 0,
    "stream_chunk_timeout": None,
    "require_finish_signal": True,
}
Fields = dict[str, Any]  # the optional parts of a request's body, as its provider spells them


class Adapter(Protocol):
    def connect(
        self, choice: Choice, settings: Settings, timeout: float, refused: Container[str]
    ) -> BaseChatModel:
        """Always passes a key and an address, or the client would look in the environment."""

    def spell(self, client: Any, tuning: Tuning) -> Fields:
        """The named options, and what this program itself likes to send."""

    def arguments(self, fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
        """For the client: the fields, and that the answer must fit a JSON schema."""


def adapter(choice: Choice) -> Adapter:
    return cast(Adapter, import_module(f"{__name__}.{choice.protocol}"))


def connect(choice: Choice, settings: Settings, refused: Container[str]) -> BaseChatModel:
    timeout = settings.number("CHATBOT_TIMEOUT") or STALL_SECONDS
    try:
        return adapter(choice).connect(choice, settings, timeout, refused)
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot use {choice.name}: {cause(error)}") from error


def sdk_options(choice: Choice, timeout: float) -> dict[str, Any]:
    """What the clients of OpenAI and Anthropic have in common."""
    import httpx2

    connection: dict[str, Any] = {**network.connection(choice.url), "timeout": timeout}
    return STREAMING | {
        "model": choice.model,
        "api_key": choice.required_key,
        "base_url": choice.url.partition("?")[0],
        "timeout": timeout,
        "http_client": httpx2.Client(**connection),
        "http_async_client": httpx2.AsyncClient(**connection),
    }
