"""Whatever else LangChain knows. A schema is asked for in the prompt alone."""

from typing import Any

from langchain.chat_models import BaseChatModel, init_chat_model

from chatbot.models.choice import Choice
from chatbot.models.providers import Fields
from chatbot.settings import Settings
from chatbot.tuning import Tuning


def connect(choice: Choice, settings: Settings, timeout: float, refused: Any) -> BaseChatModel:
    return init_chat_model(choice.model, model_provider=choice.provider, timeout=timeout)


def spell(client: BaseChatModel, tuning: Tuning) -> Fields:
    return {name.replace("effort", "reasoning_effort"): value for name, value in tuning.items()}


def arguments(fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
    return fields
