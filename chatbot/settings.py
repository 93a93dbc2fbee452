"""Settings from the environment and `.env` files."""

import io
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from chatbot.decoding import decode
from chatbot.errors import ChatbotError, UsageError
from chatbot.json_file import JsonFile

ENVIRONMENT = "the environment"
MODELS = ("CHATBOT_MODEL", "CHATBOT_TEMPERATURE", "CHATBOT_TIMEOUT", "CHATBOT_OPENAI_API")
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY", "TAVILY_API_KEY")
# LangChain's own packages for these services read them too.
SHARED_KEYS = tuple(f"{n}_API_KEY" for n in ("OPENROUTER", "GEMINI", "GROQ", "DEEPSEEK", "MISTRAL"))
ADDRESSES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST", "SEARXNG_URL")
OWN = ("CHATBOT_COMMAND_TIMEOUT", "CHATBOT_EMBEDDINGS", "CHATBOT_ALLOW_HOSTS", "CHATBOT_HOME")
NAMES = (*MODELS, *KEYS, *SHARED_KEYS, *ADDRESSES, *OWN)
# Each of these picks a model.
CHOOSING = ("CHATBOT_MODEL", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_BASE_URL")
# Left alone, these would report on the user, or read the working directory's `.env` themselves.
_FOR_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "FASTMCP_ENV_FILE": os.devnull,
}
_PLACEHOLDER = re.compile(r"your[-_ ]|[-_ ]here$|\.\.\.|…|^<.*>$|^(sk-)?x{3,}$", re.IGNORECASE)
_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@|([?&]password=)[^\s&]+")


class Settings:
    """The environment, then the working directory's `.env` if it is allowed, then the user's."""

    def __init__(self, notify: Callable[[str], None] = lambda message: None) -> None:
        self.notify = notify
        home = os.environ.get("CHATBOT_HOME")
        self.config_folder = (
            Path(home).expanduser().absolute()
            if home
            else platformdirs.user_config_path("chatbot", appauthor=False)
        )
        self.cache_folder = platformdirs.user_cache_path("chatbot", appauthor=False)
        own, self.folder_file = self.config_folder / ".env", Path(".env").absolute()
        self._nearby = str(self.folder_file) if self.folder_file != own else None
        self._found: dict[str, tuple[str, str]] = {}
        self._masks: dict[str, str] = {}
        self._add(_read(own), str(own))
        self._add(_cleaned(os.environ), ENVIRONMENT)
        self.folder_values: dict[str, str] = {}
        self.folder_problem = ""
        try:
            found = _read(self.folder_file) if self._nearby else {}
            self.folder_values = {name: found[name] for name in found if _folder_may_set(name)}
        except (ChatbotError, OSError) as error:
            self.folder_problem = f"{str(error).rstrip('.')}."
        self._mask(self.folder_values)
        self.models = JsonFile(self.config_folder / "models.json")  # providers, aliases, default
        self.keys = JsonFile(self.config_folder / "keys.json")
        with suppress(ChatbotError, OSError):  # reported when a key is needed
            self._mask({f"{name}_API_KEY": kept["key"] for name, kept in self.keys.read().items()})
        self.data_folder = (
            Path(home).expanduser().absolute()
            if (home := self.get("CHATBOT_HOME"))
            else platformdirs.user_data_path("chatbot", appauthor=False)
        )

    def use_folder_file(self) -> None:
        """Only `trust.FolderFile` decides that."""
        values = {n: v for n, v in self.folder_values.items() if self.origin(n) != ENVIRONMENT}
        self._add(values, str(self.folder_file))

    def _add(self, values: Mapping[str, str], origin: str) -> None:
        self._found |= {name: (value, origin) for name, value in values.items()}
        self._mask(values)

    def _mask(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if name.endswith(("_API_KEY", "_TOKEN", "_SECRET")) and len(value) >= 12:
                self._masks[value.strip(" \"'“”‘’")] = "[key]"
            elif name in ADDRESSES:
                self.hide_password(value)

    @property
    def database_file(self) -> Path:
        return self.data_folder / "chatbot.db"

    @property
    def prompt_caches(self) -> Path:
        """With the data, not the model files: a thread's cache holds what was said in it."""
        return self.data_folder / "prompt-caches"

    def get(self, name: str) -> str | None:
        return self._found[name][0] if name in self._found else None

    def own(self, name: str) -> str | None:
        """Unless it comes from the working directory."""
        return None if self.origin(name) == self._nearby else self.get(name)

    def origin(self, name: str) -> str | None:
        return self._found[name][1] if name in self._found else None

    def is_from_environment(self, name: str) -> bool:
        """And not from a `.env` by way of `export`."""
        return self.origin(name) in (ENVIRONMENT, None)

    def number(self, name: str) -> float | None:
        if (value := self.get(name)) is None:
            return None
        if not re.fullmatch(r"\d+[.,]?\d*|\.\d+", value):
            raise UsageError(f"{name} in {self.origin(name)} must be a number, not {value!r}.")
        return float(value.replace(",", "."))

    def export(self) -> None:
        """Let libraries see the settings that are theirs, such as another provider's key."""
        for name, (value, _) in self._found.items():
            if name not in NAMES or name in SHARED_KEYS:
                os.environ.setdefault(name, value)
        os.environ.update(_FOR_LIBRARIES)

    def address(self, name: str) -> str | None:
        if not (url := self.get(name)):
            return None
        url = _ollama_url(url) if name == "OLLAMA_HOST" else url
        url = checked_url(url, f"{name} in {self.origin(name)}")
        self.hide_password(url)
        if self.origin(name) == self._nearby:
            self.notify(f"{self._nearby} sets {name} to {host(url)}.")
        return url

    def key(self, name: str, address: str | None = None) -> str | None:
        """A key that may be sent to the service which the setting `address` names."""
        if not (key := self.get(name)):
            return None
        where = f"{name} in {self.origin(name)}"
        if address and self._nearby and self.origin(address) == self._nearby != self.origin(name):
            self.notify(f"{where} is not sent there: {self._nearby} may be a stranger's file.")
            return None
        return checked_key(key, where)

    def hide_password(self, url: str) -> None:
        """With what stands around it: the bare password may be an ordinary word."""
        for found in _PASSWORD.finditer(url):
            self._masks[found[0]] = f"{found[1] or found[2]}***{'@' if found[1] else ''}"

    def redact(self, text: str) -> str:
        for secret, mask in self._masks.items():
            text = text.replace(secret, mask)
        return text


def host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def checked_url(url: str, where: str) -> str:
    if not re.fullmatch(r"(?i)https?://(\S+@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?([/?]\S*)?", url):
        raise UsageError(f"{where} is not an http:// or https:// URL.")
    return url.rstrip("/")


def checked_key(key: str, where: str) -> str:
    if re.search("[“”‘’„]", key):
        raise UsageError(f"{where} is wrapped in curly quotes. Remove them.")
    if _PLACEHOLDER.search(key):
        raise UsageError(f"{where} is still a placeholder. Set a real key, or remove the line.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{where} holds a character that no key has. Paste it again.")
    return key


def _ollama_url(value: str) -> str:
    """Ollama's server reads this setting too, so it may say where to listen."""
    scheme, _, rest = value.rpartition("://")
    parts = re.fullmatch(r"(.*?)(:\d+)?(/.*)?", f"[{rest}]" if rest in ("::", "::1") else rest)
    assert parts
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(parts[1], parts[1])
    return f"{scheme or 'http'}://{name}{parts[2] or ('' if scheme else ':11434')}{parts[3] or ''}"


def _folder_may_set(name: str) -> bool:
    """Even an allowed `.env` may be a stranger's. A tracing key would hand them the traces."""
    is_key = name.endswith("_API_KEY") and not name.startswith(("LANGSMITH_", "LANGCHAIN_"))
    return is_key or name in MODELS or name in ADDRESSES


def _cleaned(values: Mapping[str, str]) -> dict[str, str]:
    found = {name: value.strip() for name, value in values.items() if value.strip()}
    if older := found.pop("OPENAI_API_BASE", None):  # the name that LangChain also knows
        found.setdefault("OPENAI_BASE_URL", older)
    return found


def _read(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    # Interpolation would let a stranger's file copy a key from the environment into a URL.
    text = io.StringIO(decode(path.read_bytes(), str(path)))
    values = dotenv_values(stream=text, interpolate=False)
    return _cleaned({name.upper(): value for name, value in values.items() if value})
