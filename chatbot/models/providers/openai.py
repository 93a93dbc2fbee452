"""OpenAI, and the servers that speak its protocol."""

from collections.abc import Container
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from chatbot.errors import UsageError
from chatbot.models.choice import Choice
from chatbot.models.providers import Fields, dialects, sdk_options
from chatbot.settings import Settings
from chatbot.tuning import Tuning


class ChatCompletions(ChatOpenAI):
    """Keeps the fields in which compatible servers reason, which LangChain drops."""

    use_responses_api: bool | None = False
    stream_usage: bool | None = False  # `spell` asks for it, since a server may refuse that
    dialect: str = ""

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], *more: Any, **named: Any
    ) -> ChatGenerationChunk | None:
        own = dialects.take_own_fields(chunk, self.dialect)
        converted = super()._convert_chunk_to_generation_chunk(chunk, *more, **named)
        if converted:
            converted.message.additional_kwargs |= own
        return converted

    def _get_request_payload(self, input_: Any, **arguments: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **arguments)
        for message, sent in zip(input_, payload["messages"], strict=True):
            dialects.give_back(message.additional_kwargs, sent, self.dialect)
        # The client sends `extra_body` as it is. Otherwise it would copy each message field by
        # field, and seeing a format, parse the answer itself and refuse ordinary tools.
        unread = payload.keys() & {"messages", "tools", "response_format"}
        body = {name: payload.pop(name) for name in unread} | payload.get("extra_body", {})
        return payload | {"messages": [], "extra_body": (self.extra_body or {}) | body}


def connect(
    choice: Choice, settings: Settings, timeout: float, refused: Container[str]
) -> ChatOpenAI:
    dialect = dialects.of(choice)
    api = settings.get("CHATBOT_OPENAI_API") if choice.provider == "openai" else None
    api = (api or ("responses" if dialect == "openai" else "chat")).lower()
    if api not in ("responses", "chat"):
        raise UsageError(f"CHATBOT_OPENAI_API must be chat or responses, not {api!r}.")
    options = sdk_options(choice, timeout)
    options["default_query"] = dict(parse_qsl(urlsplit(choice.url).query))
    if api == "chat" and "chat" not in refused:
        return ChatCompletions(dialect=dialect, **options)
    model = ChatOpenAI(use_responses_api=True, store=False, **options)
    _ = model.root_async_client.responses  # a long import, done now while the user types
    return model


def spell(client: ChatOpenAI, tuning: Tuning) -> Fields:
    fields: Fields = {"stream_options": {"include_usage": True}}
    effort, limit = tuning.get("effort", "").replace("off", "none"), "max_tokens"
    if not isinstance(client, ChatCompletions):
        fields = {"reasoning": {"effort": effort}} if effort else {}
        if (client.profile or {}).get("reasoning_output"):  # to hand back, as nothing is stored
            fields["include"] = ["reasoning.encrypted_content"]
        limit = "max_output_tokens"
    else:
        fields |= dialects.effort(effort, client.dialect, client.model_name) if effort else {}
        # Only OpenAI's own models insist on the newer name, which other servers may overlook.
        limit = "max_completion_tokens" if client.profile or client.dialect == "openai" else limit
    return fields | {k.replace("max_tokens", limit): v for k, v in tuning.items() if k != "effort"}


def arguments(fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
    form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return {"extra_body": fields} | ({} if schema is None else {"response_format": form})
