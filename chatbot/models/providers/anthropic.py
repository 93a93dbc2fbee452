"""Anthropic, whose prompt cache must be asked for."""

from typing import Any

from langchain_anthropic import ChatAnthropic

from chatbot.models.choice import Choice
from chatbot.models.providers import Fields, sdk_options
from chatbot.settings import Settings
from chatbot.tuning import Tuning

# Older models take no effort, but a number of tokens to think in.
BUDGETS = {"low": 2_048, "medium": 8_192, "high": 24_576}
LEAST_BUDGET = 1_024


def connect(choice: Choice, settings: Settings, timeout: float, refused: Any) -> ChatAnthropic:
    return ChatAnthropic(**sdk_options(choice, timeout))


def spell(client: ChatAnthropic, tuning: Tuning) -> Fields:
    fields = {"cache_control": {"type": "ephemeral"}} | tuning
    effort, profile = str(fields.pop("effort", "")), client.profile or {}
    if effort == "off":
        fields["thinking"] = {"type": "disabled"}
    elif effort and (profile.get("reasoning_effort_levels") or not profile):
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        fields["output_config"] = {"effort": effort}
    elif effort:
        half = max(LEAST_BUDGET, (tuning.get("max_tokens") or client.max_tokens or 0) // 2)
        fields["thinking"] = {"type": "enabled", "budget_tokens": min(BUDGETS[effort], half)}
    return fields


def arguments(fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
    if schema is not None:
        form = {"format": {"type": "json_schema", "schema": schema}}
        fields = fields | {"output_config": fields.get("output_config", {}) | form}
    # Unless LangChain knows of the thinking, it streams the text in another form than the thoughts.
    thinks = fields.get("thinking", {"type": "disabled"}) != {"type": "disabled"}
    return {"extra_body": fields} | ({"thinking": {"type": "adaptive"}} if thinks else {})
