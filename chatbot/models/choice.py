"""Which model a run uses and where it runs. Imports nothing heavy: the opening line needs it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from chatbot.errors import ChatbotError, UsageError
from chatbot.models import services
from chatbot.models.services import PROVIDERS
from chatbot.settings import Settings, host
from chatbot.text import is_nearby

EMBEDDED = "HuggingFaceTB/SmolLM3-3B"
ON_THIS_COMPUTER = "local"


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str
    endpoint: str | None = None
    key: str | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.model}"

    @property
    def url(self) -> str:
        """Empty for the embedded model, and for a provider that only LangChain knows."""
        return self.endpoint or (PROVIDERS[self.provider].url if self.provider in PROVIDERS else "")

    @property
    def protocol(self) -> str:
        if self.provider in PROVIDERS:
            return PROVIDERS[self.provider].protocol
        return "openai" if self.endpoint or self.provider == "local" else "other"

    @property
    def place(self) -> str:
        if self.provider == "local":
            return "this computer"
        return host(self.url) or f"{self.provider}'s service"

    @property
    def service(self) -> str:
        return f"{self.provider} at {self.place}"

    @property
    def audience(self) -> str:
        """Who else may be shown what this model was told: '' is any model, see `storage.recall`."""
        if self.provider == "local":
            return ON_THIS_COMPUTER
        if not is_nearby(f"//{self.place}"):
            return ""
        is_ollama = self.provider == "ollama" and not self.model.endswith("cloud")
        return ON_THIS_COMPUTER if is_ollama else self.place

    @property
    def required_key(self) -> str:
        """One's own server may want none."""
        if not (self.key or self.endpoint or is_nearby(self.url)):
            raise ChatbotError(
                f"{self.name} at {self.place} needs a key. Run `chatbot keys set {self.provider}`, "
                f"set {services.key_setting(self.provider)}, or use -m local."
            )
        return self.key or "none"

    @property
    def download_notice(self) -> str:
        size = " (1.9 GB; 6.2 GB if it must be converted)" if self.model == EMBEDDED else ""
        return f"The first message downloads {self.model}{size}."

    def is_downloaded(self, settings: Settings) -> bool:
        return self.provider != "local" or self.model_file(settings).exists()

    def model_file(self, settings: Settings) -> Path:
        """Where an embedded model's GGUF file is, or will be once it is downloaded."""
        if self.model.lower().endswith(".gguf"):
            return Path(self.model)
        folder, name = settings.cache_folder / "models", self.model.replace("/", "--")
        name = name.replace(":", "--")
        return next(folder.glob(f"{name}-00001-of-?????.gguf"), folder / f"{name}.gguf")


def choose(settings: Settings, name: str | None = None) -> Choice:
    name = (name or _default(settings)).strip()
    provider, model = _split(settings, aliases(settings).get(name, name))
    if provider == "local":
        return Choice(provider, _local_model(model or EMBEDDED))
    usual = PROVIDERS[provider].default_model if provider in PROVIDERS else None
    if not (model or usual):
        raise UsageError(f"Name the model too, as in {provider}:NAME. See `chatbot models list`.")
    if provider not in services.names(settings):
        return Choice(provider, model)
    endpoint = services.endpoint(settings, provider)
    # One's own server runs what it has loaded, and the provider's default name would be a lie.
    model = model or ("default" if endpoint and is_nearby(endpoint) else str(usual))
    return Choice(provider, model, endpoint, services.key(settings, provider))


def aliases(settings: Settings) -> dict[str, str]:
    return dict(settings.models.read().get("aliases", {}))


def restore(settings: Settings, name: str, endpoint: str | None) -> Choice:
    """A thread's own model. Today's key belongs to today's endpoint and goes nowhere else."""
    provider, _, model = name.partition(":")
    is_removed = endpoint and provider not in services.names(settings)
    if not is_removed and (today := choose(settings, name)).endpoint == endpoint:
        return today
    return Choice(provider, model, endpoint)


def elsewhere(settings: Settings, choice: Choice) -> str | None:
    """Where today's settings would send words, if a thread's own model is at another address."""
    if choice.provider == "local":
        return None
    for name in (choice.name, None):
        with suppress(UsageError):
            today = choose(settings, name)
            if (today.endpoint or today.place) != (choice.endpoint or choice.place):
                return today.endpoint or today.place
    return None


def may_keep(settings: Settings, name: str, endpoint: str | None) -> bool:
    """Whether an imported thread's model is one that today's settings would use as well, or one
    that is on this computer already."""
    try:
        wanted, usual = choose(settings, name), choose(settings)
    except ChatbotError:
        return False
    if wanted.provider == "local":
        return wanted.model == EMBEDDED or wanted.model_file(settings).exists()
    known_place = wanted.place == usual.place or wanted.audience == ON_THIS_COMPUTER
    return wanted.endpoint == endpoint and known_place


def _default(settings: Settings) -> str:
    if named := settings.get("CHATBOT_MODEL") or settings.models.read().get("default"):
        return str(named)
    with_key = [n for n in ("openai", "anthropic") if settings.get(services.key_setting(n))]
    with_key += [n for n in ("openai", "anthropic") if n in settings.keys.read()]
    return next(iter(with_key), "openai" if settings.get("OPENAI_BASE_URL") else "local")


def _split(settings: Settings, name: str) -> tuple[str, str]:
    provider, colon, model = name.partition(":")
    if provider.lower() in (*services.names(settings), "local"):
        return provider.lower(), model
    if name.lower().endswith(".gguf"):
        return "local", name
    if colon and _langchain_knows(provider.lower()):
        return provider.lower(), model
    if name.startswith("claude"):
        return "anthropic", name
    if name.startswith(("gpt-", "o1", "o3", "o4", "ft:")) or settings.get("OPENAI_BASE_URL"):
        return "openai", name
    raise UsageError(
        f"Which provider serves {name!r}? Write it as PROVIDER:NAME, such as ollama:{name}. "
        "`chatbot providers list` shows them."
    )


def _langchain_knows(provider: str) -> bool:
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    return provider.replace("-", "_") in _BUILTIN_PROVIDERS


def _local_model(model: str) -> str:
    if not model.lower().endswith(".gguf"):
        return model
    if not (path := Path(model).expanduser().absolute()).is_file():
        raise UsageError(f"There is no model file {path}.")
    return str(path)
