"""Which models the providers serve, as they say themselves."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from typing import Any

from chatbot import network
from chatbot.errors import ChatbotError
from chatbot.json_file import JsonFile
from chatbot.models import prices, services
from chatbot.models.choice import Choice, aliases
from chatbot.settings import Settings
from chatbot.text import is_nearby

PATHS = {"openai": "/models", "anthropic": "/v1/models?limit=1000", "ollama": "/api/tags"}
CONTEXT_FIELDS = ("context_length", "context_window", "max_context_length", "max_model_len")
Listed = dict[str, Any]


class Unreachable(ChatbotError):
    """Nothing answers at a provider's address."""


def configured(settings: Settings) -> list[str]:
    """Those with a key or an address. The two that run on one's own computer need neither."""
    return [
        name
        for name in services.names(settings)
        if services.endpoint(settings, name)
        or is_nearby(services.url(settings, name))
        or settings.get(services.key_setting(name))
        or name in settings.keys.read()
    ]


def served(settings: Settings, provider: str, seconds: float = 15) -> list[Listed]:
    import httpx2

    endpoint, key = services.endpoint(settings, provider), services.key(settings, provider)
    choice = Choice(provider, "", endpoint, key)
    base, _, query = choice.url.partition("?")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if choice.protocol == "anthropic":
        headers = {"x-api-key": key or "", "anthropic-version": "2023-06-01"}
    url = base.rstrip("/") + PATHS[choice.protocol] + (query and f"?{query}")
    try:
        with httpx2.Client(**network.connection(url), timeout=seconds) as client:
            body = client.get(url, headers=headers).raise_for_status().json()
        entries = body if isinstance(body, list) else body.get("data") or body.get("models") or []
        rows = [_row(choice, entry) for entry in entries]
    except httpx2.HTTPStatusError as error:
        why = f"{error.response.status_code} {error.response.text[:200]}"
        raise ChatbotError(f"{choice.service} would not list its models: {why}") from error
    except httpx2.HTTPError as error:
        why = network.problem(error, url) or "It cannot be reached."
        raise Unreachable(f"{choice.service}: {why}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ChatbotError(f"{choice.service} did not answer with a list of models.") from error
    names = sorted(row["name"] for row in rows)
    with suppress(OSError):
        if _known(settings).read().get(choice.service) != names:
            with _known(settings).changing() as known:
                known[choice.service] = names
    return sorted(rows, key=lambda row: row["name"])


def each_served(settings: Settings, providers: list[str]) -> list[Any]:
    """For each provider its rows, or the error that says why there are none."""

    def ask(provider: str) -> list[Listed] | ChatbotError:
        try:
            return served(settings, provider)
        except ChatbotError as error:
            return error

    with ThreadPoolExecutor() as pool:
        pool.submit(import_module, "genai_prices.data")  # loads while the providers answer
        return list(pool.map(ask, providers))


def completions(settings: Settings, start: str) -> list[str]:
    """A provider is asked only when its name has been typed, and it has never been asked."""
    found = [*aliases(settings), "local", *(f"{name}:" for name in services.names(settings))]
    provider = start.partition(":")[0]
    with suppress(ChatbotError):
        if ":" in start and provider in configured(settings):
            service = Choice(provider, "", services.endpoint(settings, provider)).service
            known = _known(settings).read().get(service)
            found = known or [row["name"] for row in served(settings, provider, 3)]
    return [name for name in found if name.startswith(start)]


def with_prices(row: Listed) -> Listed:
    """Dollars for a million tokens, from the price list where the provider has given none."""
    row = dict(row)
    place, is_free = row.pop("place"), row.pop("free")
    for way in ("input", "output"):
        found = not is_free and prices.look_up(row["name"], place, {f"{way}_tokens": 1000})
        listed = round(float(found.total_price) * 1000, 6) if found else 0 if is_free else None
        row[f"{way}_price"] = listed if row[f"{way}_price"] is None else row[f"{way}_price"]
        row["context"] = row["context"] or (found.model.context_window if found else None)
    return row


def _row(choice: Choice, entry: dict[str, Any]) -> Listed:
    model = str(entry.get("id") or entry["name"]).removeprefix("models/")
    named = Choice(choice.provider, model, choice.endpoint)
    context = next(filter(None, map(entry.get, (*CONTEXT_FIELDS, "max_input_tokens"))), None)
    row = {"name": named.name, "context": context, "place": named.place}
    for way, field in (("input", "prompt"), ("output", "completion")):  # OpenRouter's
        price = float((entry.get("pricing") or {}).get(field, -1))
        row[f"{way}_price"] = round(price * 1e6, 6) if price >= 0 else None
    return row | {"free": prices.is_free(named)}


def _known(settings: Settings) -> JsonFile:
    return JsonFile(settings.data_folder / "model-names.json", precious=False)
