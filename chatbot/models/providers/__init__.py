"""A choice becomes one of LangChain's chat models. Each provider's habits have a file here."""

from importlib import import_module
from typing import Any, Protocol, cast

from langchain_core.language_models import BaseChatModel

from chatbot.errors import UsageError, cause
from chatbot.models.choice import PROVIDERS, Choice
from chatbot.settings import Settings

STALL_SECONDS = 120
# `ChatModel` retries, since the clients neither say that they wait nor retry within a stream.
# It is the connection that times out, so a server's pings keep a long thought alive.
STREAMING: dict[str, Any] = {
    "max_retries": 0,
    "stream_usage": True,
    "stream_chunk_timeout": None,
    "require_finish_signal": True,
}


class Adapter(Protocol):
    def connect(self, choice: Choice, settings: Settings, **options: Any) -> BaseChatModel:
        """Always passes a key and an address, or the client would look in the environment."""

    def enforce(self, schema: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a request whose answer must fit a JSON schema."""


def adapter(choice: Choice) -> Adapter:
    name = "openai" if choice.provider == "local" else choice.provider
    return cast(Adapter, import_module(f"{__name__}.{name if name in PROVIDERS else 'other'}"))


def connect(choice: Choice, settings: Settings) -> BaseChatModel:
    options = {"timeout": settings.number("CHATBOT_TIMEOUT") or STALL_SECONDS}
    if (temperature := settings.number("CHATBOT_TEMPERATURE")) is not None:
        options["temperature"] = temperature
    try:
        return adapter(choice).connect(choice, settings, **options)
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot use {choice.name}: {cause(error)}") from error
