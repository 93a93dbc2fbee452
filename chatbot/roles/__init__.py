"""Saved system prompts: the Markdown files beside this one, and the user's own."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from chatbot import tuning
from chatbot.decoding import decode
from chatbot.errors import UsageError, cause
from chatbot.settings import Settings

FRONT_MATTER = re.compile(r"(?ms)\A\s*---[ \t]*\n(.*?)^---[ \t]*$")


@dataclass(frozen=True)
class Role:
    prompt: str
    model: str | None
    tuning: tuning.Tuning


def files(settings: Settings) -> dict[str, Path]:
    """The user's own take the place of built-in ones."""
    paths = [*Path(__file__).parent.iterdir(), *(settings.config_folder / "roles").glob("*")]
    found = {path.stem.lower(): path for path in paths if path.suffix.lower() == ".md"}
    return dict(sorted(found.items()))


def find(settings: Settings, name: str) -> Path:
    if name.lower() not in (known := files(settings)):
        raise UsageError(
            f"There is no role {name!r}. Choose from {', '.join(known)}, or write one with "
            "`chatbot roles edit NAME`."
        )
    return known[name.lower()]


def read(path: Path) -> Role:
    text = decode(path.read_bytes(), str(path))
    if not (front := FRONT_MATTER.match(text)):
        return Role(text.strip(), None, {})
    import yaml

    try:
        # Through JSON, since a thread keeps the options as that.
        fields = dict(json.loads(json.dumps(yaml.safe_load(front[1]) or {}, default=str)))
        model, free = fields.pop("model", None), fields.pop("options", None) or {}
        named = {key: fields[key] for key in fields if key not in ("name", "title", "description")}
        return Role(text[front.end() :].strip(), model and str(model), tuning.checked(free | named))
    except (yaml.YAMLError, ValueError, TypeError, UsageError) as error:
        raise UsageError(f"The front matter of {path} is wrong: {cause(error)}") from error
