"""Which model a run uses and where it runs. Imports nothing heavy: the opening line needs it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from chatbot.errors import ChatbotError, UsageError
from chatbot.settings import CHOOSING, Settings, host
from chatbot.text import is_nearby

EMBEDDED = "HuggingFaceTB/SmolLM3-3B"
ON_THIS_COMPUTER = "local"


@dataclass(frozen=True)
class Provider:
    address: str
    default_host: str
    key: str
    default_model: str | None = None


PROVIDERS = {
    "openai": Provider("OPENAI_BASE_URL", "api.openai.com", "OPENAI_API_KEY", "gpt-6-luna"),
    "anthropic": Provider(
        "ANTHROPIC_BASE_URL", "api.anthropic.com", "ANTHROPIC_API_KEY", "claude-haiku-5-5"
    ),
    "ollama": Provider("OLLAMA_HOST", "localhost:11434", "OLLAMA_API_KEY"),
}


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
    def place(self) -> str:
        if self.provider == "local":
            return "this computer"
        if self.endpoint:
            return host(self.endpoint)
        known = PROVIDERS.get(self.provider)
        return known.default_host if known else f"{self.provider}'s service"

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
        if not (self.key or self.endpoint):
            known = PROVIDERS[self.provider]
            raise ChatbotError(
                f"{self.name} at {self.place} needs {known.key}. Set it in the environment or "
                f"in .env (with no {known.address}), or use -m local."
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
    provider, model = _split(settings, name or _default(settings))
    if provider == "local":
        return Choice(provider, _local_model(model or EMBEDDED))
    known = PROVIDERS.get(provider)
    if not (model or (known and known.default_model)):
        raise UsageError(f"Name the model too, as in {provider}:NAME.")
    if not known:
        return Choice(provider, model)
    endpoint = settings.address(known.address)
    # One's own server runs what it has loaded, and the provider's default name would be a lie.
    model = model or ("default" if endpoint and is_nearby(endpoint) else str(known.default_model))
    key = settings.key(known.key, known.address)
    return Choice(provider, model, endpoint, key)


def restore(settings: Settings, name: str, endpoint: str | None) -> Choice:
    """A thread's own model. Today's key belongs to today's endpoint and goes nowhere else."""
    today = choose(settings, name)
    return today if today.endpoint == endpoint else Choice(today.provider, today.model, endpoint)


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
    setting = next(filter(settings.get, CHOOSING), "local")
    return str(settings.get(setting)) if setting == CHOOSING[0] else setting.split("_")[0].lower()


def _split(settings: Settings, name: str) -> tuple[str, str]:
    provider, colon, model = name.strip().partition(":")
    if colon or provider.lower() in (*PROVIDERS, "local"):
        return provider.lower(), model
    if name.lower().endswith(".gguf"):
        return "local", name
    if name.startswith("claude"):
        return "anthropic", name
    if name.startswith(("gpt-", "o1", "o3", "o4")) or settings.get("OPENAI_BASE_URL"):
        return "openai", name
    raise UsageError(
        f"Which provider serves {name!r}? Write openai:NAME, anthropic:NAME, ollama:NAME or local."
    )


def _local_model(model: str) -> str:
    if not model.lower().endswith(".gguf"):
        return model
    if not (path := Path(model).expanduser().absolute()).is_file():
        raise UsageError(f"There is no model file {path}.")
    return str(path)
