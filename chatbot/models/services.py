"""The providers that can be named: where each one is, and which key may go there."""

import re
from dataclasses import dataclass

from chatbot.errors import UsageError
from chatbot.settings import Settings, checked_key, checked_url, host


@dataclass(frozen=True)
class Provider:
    url: str
    protocol: str = "openai"
    default_model: str | None = None


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", default_model="gpt-6-luna"),
    "anthropic": Provider("https://api.anthropic.com", "anthropic", "claude-haiku-5-5"),
    "ollama": Provider("http://localhost:11434", "ollama"),
    "openrouter": Provider("https://openrouter.ai/api/v1"),
    "gemini": Provider("https://generativelanguage.googleapis.com/v1beta/openai"),
    "groq": Provider("https://api.groq.com/openai/v1"),
    "deepseek": Provider("https://api.deepseek.com"),
    "mistral": Provider("https://api.mistral.ai/v1"),
    "lmstudio": Provider("http://localhost:1234/v1"),
}
# The first four have settings of their own; the others' settings are keys of other services.
NOT_ADDED = ("local", "openai", "anthropic", "ollama", "tavily", "langsmith", "langchain")


def key_setting(name: str) -> str:
    return f"{name.upper().replace('-', '_')}_API_KEY"


def added(settings: Settings) -> dict[str, str]:
    return dict(settings.models.read().get("providers", {}))


def names(settings: Settings) -> list[str]:
    return list(PROVIDERS | added(settings))


def checked_name(settings: Settings, name: str) -> str:
    if name.lower() not in (known := names(settings)):
        raise UsageError(
            f"There is no provider {name!r}. Choose from {', '.join(known)}, or use "
            "`chatbot providers add`."
        )
    return name.lower()


def endpoint(settings: Settings, name: str) -> str | None:
    """A provider's address, unless it is the usual one."""
    if url := added(settings).get(name):
        settings.hide_password(url)
        return url
    return settings.address(_address_setting(name))


def url(settings: Settings, name: str) -> str:
    return endpoint(settings, name) or PROVIDERS[name].url


def key(settings: Settings, name: str) -> str | None:
    """A stored key goes only to the address that its provider had when it was stored."""
    if settings.get(key_setting(name)):
        return settings.key(key_setting(name), _address_setting(name))
    if not (stored := settings.keys.read().get(name)):
        return None
    if _origin(today := url(settings, name)) != stored["for"]:
        settings.notify(
            f"The stored key of {name} is for {stored['for']}, and is not sent to {host(today)}."
        )
        return None
    return str(stored["key"])


def add(settings: Settings, name: str, address: str) -> None:
    if name in NOT_ADDED or not re.fullmatch(r"[a-z][a-z\d-]+", name):
        raise UsageError(
            "A provider's name has two or more letters, digits or hyphens, and is none of "
            f"{', '.join(NOT_ADDED)}."
        )
    address = re.sub(r"/chat/completions(?=\?|$)", "", checked_url(address, "The address"))
    with settings.models.changing() as saved:
        saved.setdefault("providers", {})[name] = address


def store_key(settings: Settings, name: str, secret: str) -> str:
    """Returns where it will be sent."""
    if not secret or len(secret.split()) > 1:
        raise UsageError("A key is one word, and that was none or several. Nothing was stored.")
    entry = {"key": checked_key(secret, "The key"), "for": _origin(url(settings, name))}
    with settings.keys.changing() as keys:
        keys[name] = entry
    return entry["for"]


def _address_setting(name: str) -> str:
    return "OLLAMA_HOST" if name == "ollama" else key_setting(name).replace("API_KEY", "BASE_URL")


def _origin(address: str) -> str:
    return f"{address.partition(':')[0]}://{host(address)}".lower()
