"""Reading what `tools.calls.traits` has said of a tool, for the nodes and the embedded model."""

from typing import Any


def trait(tool: object, name: str, default: Any = None) -> Any:
    return (getattr(tool, "metadata", None) or {}).get(name, default)
