"""OpenAI, and the servers that speak its protocol."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from chatbot.errors import UsageError
from chatbot.models.choice import PROVIDERS, Choice
from chatbot.models.providers import STREAMING
from chatbot.settings import Settings


class ChatCompletions(ChatOpenAI):
    """Keeps two fields that LangChain drops: DeepSeek and llama.cpp stream `reasoning_content`,
    Gemini signs a tool call in `extra_content`, and they want them back with the call's result."""

    use_responses_api: bool | None = False

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *more: Any, **named: Any
    ) -> ChatGenerationChunk | None:
        converted = super()._convert_chunk_to_generation_chunk(chunk, *more, **named)
        if converted and chunk.get("choices") and (delta := chunk["choices"][0].get("delta")):
            call = (delta.get("tool_calls") or [{}])[0]
            for name, holder in (("reasoning_content", delta), ("extra_content", call)):
                if holder.get(name):
                    converted.message.additional_kwargs[name] = holder[name]
        return converted

    def _get_request_payload(self, input_: Any, **arguments: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **arguments)
        for message, sent in zip(input_, payload["messages"], strict=True):
            call = (sent.get("tool_calls") or [{}])[0]
            for name, holder in (("reasoning_content", sent), ("extra_content", call)):
                if name in message.additional_kwargs:
                    holder[name] = message.additional_kwargs[name]
        # The client sends `extra_body` as it is. Otherwise it would copy each message field by
        # field, and seeing a format, parse the answer itself and refuse ordinary tools.
        unread = payload.keys() & {"messages", "tools", "response_format"}
        body = payload.get("extra_body", {}) | {name: payload.pop(name) for name in unread}
        return payload | {"messages": [], "extra_body": body}


def connect(choice: Choice, settings: Settings, **options: Any) -> BaseChatModel:
    official = f".{choice.place}".endswith(f".{PROVIDERS['openai'].default_host}")
    api = (settings.get("CHATBOT_OPENAI_API") or ("responses" if official else "chat")).lower()
    options |= STREAMING | {"model": choice.model, "api_key": choice.required_key}
    options["base_url"] = choice.endpoint or f"https://{choice.place}/v1"
    if api not in ("responses", "chat"):
        raise UsageError(f"CHATBOT_OPENAI_API must be chat or responses, not {api!r}.")
    if api == "chat":
        return ChatCompletions(**options)
    model = ChatOpenAI(use_responses_api=True, store=False, **options)
    _ = model.root_async_client.responses  # a long import, done now while the user types
    return model


def enforce(schema: dict[str, Any]) -> dict[str, Any]:
    named = {"name": "answer", "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}
