"""What requests have cost. The price list is slow to load, so it is read only when asked."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from chatbot.models.choice import ON_THIS_COMPUTER, Choice

# A request as a thread keeps it: its `cost` where that is known at once, or else the arguments of
# `look_up`. It is empty if the server counted nothing.
Bill = dict[str, Any]


def bill(choice: Choice, usage: Mapping[str, Any] | None, charged: float | None = None) -> Bill:
    if is_free(choice) or charged is not None:
        return {"cost": charged or 0}
    if not usage:
        return {}
    details = usage.get("input_token_details", {})

    def most(*kinds: str) -> int:
        """LangChain puts a service tier before these names."""
        return max((n for name, n in details.items() if any(k in name for k in kinds)), default=0)

    tokens = {name: usage[name] for name in ("input_tokens", "output_tokens")}
    tokens["cache_read_tokens"] = most("cache_read")
    tokens["cache_write_tokens"] = most("cache_creation", "ephemeral")
    return {
        "model": choice.name,
        "place": choice.place,
        "tokens": {name: count for name, count in tokens.items() if count},
        "when": int(time.time()),  # some prices change with the hour
        "tier": next((tier for tier in ("flex", "priority") if tier in details), ""),
    }


def is_free(choice: Choice) -> bool:
    return choice.audience == ON_THIS_COMPUTER or choice.provider == "lmstudio"


def cost(bills: Sequence[Bill]) -> float | None:
    """In US dollars; None unless every price is known."""
    total = 0.0
    for one in bills:
        if "cost" in one:
            total += one["cost"]
        elif one and (found := look_up(**one)):
            total += float(found.total_price)
        else:
            return None
    return round(total, 10)


def look_up(
    model: str, place: str, tokens: Mapping[str, int], when: int = 0, tier: str = ""
) -> Any:
    """The list's calculation: for the service at that address, or else the one of that name."""
    from genai_prices import Usage, calc_price

    provider, _, name = model.partition(":")
    terms: dict[str, Any] = {"price_context": {"service_tier": tier}} if tier else {}
    terms |= {"genai_request_timestamp": datetime.fromtimestamp(when, UTC)} if when else {}
    services: list[Any] = [{"provider_api_url": f"https://{place}/"}, {"provider_id": provider}]
    for service in services:
        with suppress(LookupError, ValueError, TypeError):
            found = calc_price(Usage(**tokens), name, **service, **terms)
            # An entry without prices may be free, or may only lack them.
            return found if found.total_price or model.endswith(":free") else None
    return None


def written(dollars: float | None) -> str:
    if dollars is None:
        return "price unknown"
    if 0 < dollars < 0.000_001:
        return "under $0.000001"
    return f"${dollars:.6f}".rstrip("0") if 0 < dollars < 0.1 else f"${dollars:,.2f}"
