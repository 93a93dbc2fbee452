"""The options that shape a model's answers, as a command, a role or `/set` gives them.

The three named ones are spelt anew for each provider. Any other is sent as it is.
"""

import json
from collections.abc import Mapping
from typing import Any

from chatbot.errors import UsageError

EFFORTS = ("off", "low", "medium", "high")
NAMED = ("temperature", "max_tokens", "effort")
Tuning = dict[str, Any]


def parse(assignment: str) -> Tuning:
    """KEY=VALUE. A value that is JSON counts as such."""
    name, equals, text = assignment.partition("=")
    if not (name.strip() and equals):
        raise UsageError(f"Write an option as KEY=VALUE, not {assignment!r}.")
    try:
        return checked({name: json.loads(text, parse_constant=str)})
    except ValueError:
        return checked({name: text.strip()})


def checked(options: Mapping[Any, Any]) -> Tuning:
    """None stands for an option that is taken back."""
    tuning = {}
    for spelt, raw in options.items():
        name = str(spelt).strip().replace("max-tokens", "max_tokens")
        value: Any = "off" if name == "effort" and raw is False else raw  # as YAML reads `off`
        is_number = type(value) in (int, float)
        wanted, fits = {
            "temperature": ("a number from 0 to 2", is_number and 0 <= value <= 2),
            "max_tokens": ("a whole number above 0", type(value) is int and value > 0),
            "effort": (f"one of {', '.join(EFFORTS)}", value in EFFORTS),
            "tools": ("true or false", type(value) is bool),
        }.get(name, ("", True))
        if name in ("model", "messages", "input", "system", "stream"):
            raise UsageError(f"{name} cannot be set as an option.")
        if not fits and value is not None:
            raise UsageError(f"{name} must be {wanted}, not {value!r}.")
        tuning[name] = value
    return tuning


def merged(*layers: Tuning | None) -> Tuning:
    """Later ones win."""
    tuning = {name: value for layer in layers for name, value in (layer or {}).items()}
    return {name: value for name, value in tuning.items() if value is not None}


def describe(tuning: Tuning) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in tuning.items()
    )
