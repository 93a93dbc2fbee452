"""JSON schemas: asking for an answer that fits one, and checking that it does."""

import json
import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage
from pydantic import BaseModel, TypeAdapter

from chatbot.errors import UsageError


def as_json_schema(schema: Any) -> dict[str, Any]:
    """Of a Pydantic model, a TypedDict, a dataclass, or a schema that is one already."""
    return schema if isinstance(schema, dict) else TypeAdapter(schema).json_schema()


def parser(schema: Any, include_raw: bool) -> Callable[[AIMessage], Any]:
    def parse(reply: AIMessage) -> Any:
        is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
        value = schema.model_validate_json(reply.text) if is_model else json.loads(reply.text)
        return {"raw": reply, "parsed": value, "parsing_error": None} if include_raw else value

    return parse


def rule(schema: dict[str, Any]) -> str:
    return f"Reply with only JSON that fits this JSON schema:\n{json.dumps(schema)}"


def checked(text: str, schema: dict[str, Any]) -> str:
    """The JSON in an answer. A `ValueError` says why it does not fit."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    value = json.loads(re.sub(r"^```(json)?|```$", "", text.strip()))
    try:
        jsonschema.validate(value, schema, registry=Registry())  # fetches no $ref
    except Unresolvable as error:
        raise UsageError(f"The schema refers to {error.ref}, which it lacks.") from error
    except jsonschema.ValidationError as error:
        raise ValueError(error.message) from error
    return json.dumps(value)
