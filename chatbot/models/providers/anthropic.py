"""Anthropic, whose prompt cache must be asked for."""

from typing import Any

from langchain_anthropic import ChatAnthropic

from chatbot.events import Notice, report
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
    longest = tuning.get("max_tokens") or client.max_tokens or 0
    # The profile does not say which models think adaptively, but those are the ones with `max`.
    adapts = not profile or "max" in profile.get("reasoning_effort_levels", ())
    if effort == "off":
        fields["thinking"] = {"type": "disabled"}
    elif effort and adapts:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        fields["output_config"] = {"effort": effort}
    elif effort and longest <= LEAST_BUDGET:
        report(Notice(f"{client.model} thinks only if max_tokens is above {LEAST_BUDGET}"))
    elif effort:
        budget = min(BUDGETS[effort], max(LEAST_BUDGET, longest // 2))
        fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
    return fields


def arguments(fields: Fields, schema: dict[str, Any] | None) -> dict[str, Any]:
    if schema is not None:
        form = {"format": {"type": "json_schema", "schema": schema}}
        fields = fields | {"output_config": fields.get("output_config", {}) | form}
    # Unless LangChain knows of the thinking, it streams the text in another form than the thoughts.
    thinks = fields.get("thinking", {"type": "disabled"}) != {"type": "disabled"}
    return {"extra_body": fields} | ({"thinking": {"type": "adaptive"}} if thinks else {})
