"""What requests have cost. The price list is slow to load, so it is read only when asked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from chatbot.models.choice import ON_THIS_COMPUTER, Choice

# What a request used, as a thread keeps it: `model`, `place`, and `tokens` if they were counted.
Bill = dict[str, Any]


def bill(choice: Choice, usage: Mapping[str, Any] | None) -> Bill:
    if is_free(choice):
        return {"free": True}
    if not usage:
        return {}
    details = usage.get("input_token_details", {})
    stored = [n for name, n in details.items() if name.startswith(("cache_creation", "ephemeral"))]
    tokens = {name: usage[name] for name in ("input_tokens", "output_tokens")}
    tokens["cache_read_tokens"] = details.get("cache_read", 0)
    tokens["cache_write_tokens"] = max(stored, default=0)
    counted = {name: count for name, count in tokens.items() if count}
    return {"model": choice.name, "place": choice.place, "tokens": counted}


def is_free(choice: Choice) -> bool:
    return choice.audience == ON_THIS_COMPUTER or choice.provider == "lmstudio"


def cost(bills: Sequence[Bill]) -> float | None:
    """In US dollars; None unless every price is known."""
    total = 0.0
    for one in bills:
        if not one.get("free"):
            found = "tokens" in one and look_up(one["model"], one["place"], one["tokens"])
            if not found:
                return None
            total += float(found.total_price)
    return round(total, 10)


def look_up(name: str, place: str, tokens: Mapping[str, int]) -> Any:
    """The list's calculation: for the service at that address, or else the one of that name."""
    from genai_prices import Usage, calc_price

    provider, _, model = name.partition(":")
    services: list[Any] = [{"provider_api_url": f"https://{place}/"}, {"provider_id": provider}]
    for service in services:
        with suppress(LookupError, ValueError, TypeError):
            found = calc_price(Usage(**tokens), model, **service)
            # An entry without prices may be free, or may only lack them.
            return found if found.total_price or model.endswith(":free") else None
    return None


def written(dollars: float | None) -> str:
    if dollars is None:
        return "price unknown"
    if 0 < dollars < 0.000_001:
        return "under $0.000001"
    return f"${dollars:.6f}".rstrip("0") if 0 < dollars < 0.1 else f"${dollars:,.2f}"
