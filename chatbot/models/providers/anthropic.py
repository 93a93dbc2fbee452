"""Anthropic, whose prompt cache must be asked for."""

from typing import Any

from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import BaseChatModel

from chatbot.models.choice import Choice
from chatbot.models.providers import STREAMING
from chatbot.settings import Settings


def connect(choice: Choice, settings: Settings, **options: Any) -> BaseChatModel:
    options |= STREAMING | {"model": choice.model, "api_key": choice.required_key}
    options["base_url"] = choice.endpoint or f"https://{choice.place}"
    return ChatAnthropic(model_kwargs={"cache_control": {"type": "ephemeral"}}, **options)


def enforce(schema: dict[str, Any]) -> dict[str, Any]:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}
