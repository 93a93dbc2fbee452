"""A choice becomes one of LangChain's chat models."""

from typing import Any

from langchain.chat_models import BaseChatModel, init_chat_model

from chatbot.errors import ChatbotError, UsageError, cause
from chatbot.models.choice import PROVIDERS, Choice
from chatbot.settings import Settings

OLLAMA_CONTEXT = 16_384


def connect(choice: Choice, settings: Settings) -> BaseChatModel:
    known = PROVIDERS.get(choice.provider)
    if known and choice.provider != "ollama" and not (choice.key or choice.endpoint):
        raise ChatbotError(
            f"{choice.name} at {choice.place} needs {known.key}. Set it in the environment or "
            f"in .env (with no {known.address}), or use -m local."
        )
    arguments = _arguments(choice, settings)
    if (temperature := settings.number("CHATBOT_TEMPERATURE")) is not None:
        arguments["temperature"] = temperature
    try:
        model: BaseChatModel = init_chat_model(
            choice.model, model_provider=choice.provider, **arguments
        )
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot use {choice.name}: {cause(error)}") from error
    return model


def _arguments(choice: Choice, settings: Settings) -> dict[str, Any]:
    """A key and an address are always passed, or the client would look in the environment."""
    if choice.provider == "ollama":
        # Ollama cuts a longer prompt without a word, so its context is set and then kept to.
        return {
            "base_url": choice.endpoint or f"http://{choice.place}",
            "client_kwargs": {"headers": {"Authorization": f"Bearer {choice.key or 'none'}"}},
            "num_ctx": OLLAMA_CONTEXT,
            "profile": {"max_input_tokens": OLLAMA_CONTEXT},
        }
    shared = {
        "api_key": choice.key or "none",
        "max_retries": 2,
        "stream_usage": True,
        "stream_chunk_timeout": None,
        "require_finish_signal": True,
    }
    if choice.provider == "anthropic":
        return shared | {
            "base_url": choice.endpoint or f"https://{choice.place}",
            "model_kwargs": {"cache_control": {"type": "ephemeral"}},
        }
    if choice.provider != "openai":
        return {}
    shared["base_url"] = choice.endpoint or f"https://{choice.place}/v1"
    official = choice.place == PROVIDERS["openai"].default_host
    api = (settings.get("CHATBOT_OPENAI_API") or ("responses" if official else "chat")).lower()
    if api not in ("responses", "chat"):
        raise UsageError(f"CHATBOT_OPENAI_API must be chat or responses, not {api!r}.")
    if api == "chat":
        return shared | {"use_responses_api": False}
    return shared | {"use_responses_api": True, "store": False}
