"""What compatible servers have added to OpenAI's Chat Completions, each in its own way."""

import hashlib
import re
from typing import Any

from chatbot.models.choice import Choice
from chatbot.models.services import PROVIDERS
from chatbot.settings import host

TEXTS = ("reasoning_content", "reasoning")  # DeepSeek and llama.cpp; OpenRouter, Groq and vLLM


def of(choice: Choice) -> str:
    """By the address, or else by the name. Any server may be behind the name `openai`."""
    for name, provider in PROVIDERS.items():
        if f".{choice.place}".endswith(f".{host(provider.url)}"):
            return name
    return "" if choice.provider == "openai" else choice.provider


def effort(level: str, dialect: str, model: str) -> dict[str, Any]:
    if dialect == "openrouter":
        return {"reasoning": {"effort": level}}
    if dialect == "local":
        return {"chat_template_kwargs": {"enable_thinking": level != "none"}}
    if dialect == "deepseek" and level == "none":
        return {"thinking": {"type": "disabled"}}
    if dialect == "mistral" and level != "none" and "large" not in model:
        level = "high"  # the smaller models' only other level
    return {"reasoning_effort": level}


def take_own_fields(chunk: dict[str, Any], dialect: str) -> dict[str, Any]:
    """In a form that adds up from chunk to chunk. What stays in the chunk is OpenAI's form."""
    delta = (chunk["choices"][0].get("delta") or {}) if chunk.get("choices") else {}
    own = {name: delta[name] for name in TEXTS if isinstance(delta.get(name), str)}
    # Wrapped, or LangChain would join the parts that have one `index`, field by field.
    own["details"] = [{"part": part} for part in delta.get("reasoning_details") or []]
    calls = [
        call for call in delta.get("tool_calls") or [] if (call.get("function") or {}).get("name")
    ]
    own["signatures"] = [{"part": call.get("extra_content")} for call in calls]  # Gemini's
    if isinstance(blocks := delta.get("content"), list):  # Mistral's
        delta["content"] = "".join(block.get("text", "") for block in blocks)
        own["thinking"] = "".join(t.get("text", "") for b in blocks for t in b.get("thinking", []))
    usage = chunk["usage"] = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or {}
    if "prompt_cache_hit_tokens" in usage:  # DeepSeek's
        usage["prompt_tokens_details"] = {"cached_tokens": usage["prompt_cache_hit_tokens"]}
    # Gemini's thinking costs as much as its answer, but is counted only in the total.
    written = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0)
    if usage.get("prompt_tokens") and written > (usage.get("completion_tokens") or 0):
        usage["completion_tokens"] = written
    if dialect == "openrouter" and not usage.get("is_byok"):  # with one's own key it is only a fee
        own["cost"] = usage.get("cost")
    return {name: value for name, value in own.items() if value}


def give_back(own: dict[str, Any], message: dict[str, Any], dialect: str) -> None:
    """Put a reply's own fields into its message in a later request."""
    calls = message.get("tool_calls") or []
    if dialect == "deepseek" and message["role"] == "assistant":
        message["reasoning_content"] = ""  # it wants the field even of another provider's turn
    message |= {name: own[name] for name in TEXTS if name in own}
    if "details" in own:
        message["reasoning_details"] = _joined([wrapped["part"] for wrapped in own["details"]])
    for call, signature in zip(calls, own.get("signatures", []), strict=False):
        call |= {"extra_content": signature["part"]} if signature["part"] else {}
    if "thinking" in own:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": own["thinking"]}]}
        message["content"] = [thought, {"type": "text", "text": message["content"] or ""}]
    if dialect == "mistral":
        for holder, name in [(message, "tool_call_id"), *((call, "id") for call in calls)]:
            if name in holder and not re.fullmatch(r"[a-zA-Z\d]{9}", holder[name]):
                holder[name] = hashlib.sha256(holder[name].encode()).hexdigest()[:9]


def _joined(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A text that was streamed in pieces is signed as a whole."""
    whole: list[dict[str, Any]] = []
    for part in parts:
        name = str(part.get("type")).removeprefix("reasoning.")
        last = whole[-1] if whole else {}
        same_block = all(last.get(key) == part.get(key) for key in ("type", "index"))
        if same_block and name in ("text", "summary"):
            text = (last.get(name) or "") + (part.get(name) or "")
            last |= {key: value for key, value in part.items() if value} | {name: text}
        else:
            whole.append(dict(part))
    return whole
