"""Whatever else LangChain knows. A schema is asked for in the prompt alone."""

from typing import Any

from langchain.chat_models import BaseChatModel, init_chat_model

from chatbot.models.choice import Choice
from chatbot.settings import Settings


def connect(choice: Choice, settings: Settings, **options: Any) -> BaseChatModel:
    model: BaseChatModel = init_chat_model(choice.model, model_provider=choice.provider, **options)
    return model


def enforce(schema: dict[str, Any]) -> dict[str, Any]:
    return {}
