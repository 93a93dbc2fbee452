"""Reading what `tools.calls.traits` has said of a tool, for the nodes and the embedded model."""

from typing import Any

from langchain_core.tools import BaseTool


def trait(tool: BaseTool | None, name: str, default: Any = None) -> Any:
    return ((tool and tool.metadata) or {}).get(name, default)
