"""An answer that fits a JSON schema: enforced by the server if it can, and checked here."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.tools import BaseTool

from chatbot.errors import ChatbotError, CutOff, UsageError
from chatbot.models.failures import Refused
from chatbot.models.messages import said, turn_start, with_text
from chatbot.models.model import Model
from chatbot.models.providers import adapter

ATTEMPTS = 3


async def structured(model: Model, prompt: str, schema: dict[str, Any]) -> Any:
    """An inner job whose answer is data."""
    return json.loads((await fitting_reply(model, [HumanMessage(prompt)], schema)).text)


async def fitting_reply(
    model: Model,
    messages: Sequence[AnyMessage],
    schema: dict[str, Any],
    tools: Sequence[BaseTool] = (),
) -> AIMessage:
    """A reply that either calls tools or is JSON that fits. It is not shown."""
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    rule = f"Reply with only JSON that fits this JSON schema:\n{json.dumps(schema)}"
    messages, at = list(messages), turn_start(messages)
    notes = {"typed": said(messages[at])} | messages[at].response_metadata
    messages[at] = with_text(messages[at], after=rule)
    messages[at].response_metadata = notes
    arguments, problem = adapter(model.choice).enforce(schema), ""
    for _ in range(ATTEMPTS):
        try:
            reply = await model.reply(messages, tools, show=False, **arguments)
        except Refused:
            if not arguments:
                raise
            arguments = {}
            continue
        if reply.tool_calls and tools:
            return reply
        if reply.response_metadata["cut_off"]:
            raise CutOff
        try:
            value = json.loads(re.sub(r"^```(json)?|```$", "", text := reply.text.strip()))
            jsonschema.validate(value, schema, registry=Registry())  # fetches no $ref
            return AIMessage(json.dumps(value), id=reply.id)
        except Unresolvable as error:
            raise UsageError(f"The schema refers to {error.ref}, which it lacks.") from error
        except (ValueError, jsonschema.ValidationError) as error:
            problem = str(error).splitlines()[0]
            wrong = HumanMessage(f"Wrong: {problem}. {rule}", response_metadata={"typed": ""})
            messages += [AIMessage(text or "?"), wrong]
    raise ChatbotError(f"{model.choice.name} gave no answer that fits the schema: {problem}")
