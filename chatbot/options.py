"""The options of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from chatbot.tuning import Tuning, merged


@dataclass
class Options:
    model: str | None = None
    system: str | None = None
    tuning: Tuning | None = None
    role_tuning: Tuning | None = None  # the role's, which go when it does
    max_turns: int | None = None
    max_steps: int = 8
    budget: int | None = None
    context: int | None = None
    no_web: bool = False
    no_tools: bool = False
    no_save: bool = False
    confirm_tools: bool = False
    yes: bool = False
    schema: dict[str, Any] | None = None
    docs: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    workspace: str | None = None
    policy: str | None = None
    output: str | None = None
    force: bool = False
    as_json: bool = False
    raw: bool = False
    extract: bool = False
    usage: bool = False

    @property
    def all_tuning(self) -> Tuning:
        return merged(self.role_tuning, self.tuning)

    @property
    def offers_tools(self) -> bool:
        return not self.no_tools and self.all_tuning.get("tools") is not False

    def adopt(self, earlier: Mapping[str, Any]) -> None:
        """Take over the options that a run began with, where none is given now."""
        for option in fields(self):
            if getattr(self, option.name) == option.default and option.name in earlier:
                setattr(self, option.name, earlier[option.name])
