"""Getting a human's decision on what a paused graph wants to do."""

import sys
from dataclasses import dataclass, field
from typing import Any

from chatbot.engine.approvals import Decision, describe
from chatbot.terminal.screen import BOLD, DIM, GREEN, RED, Screen

DIFF_STYLES = {"+": GREEN, "-": RED, "@": DIM}


@dataclass
class Reviewer:
    screen: Screen
    always: set[str] = field(default_factory=set)

    async def decide(self, request: dict[str, Any]) -> Decision | None:
        """None if nobody can be asked, or they leave it for later."""
        routine = request.get("routine") and not request.get("each_time")
        # "Always" covers the tool, but not a warning that the user has yet to see.
        kind = f"{request['action']} {request['details'].get('note', '')}"
        if routine and kind in self.always:
            return {"approved": True}
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        from chatbot.terminal.prompt import ask

        self.screen.waiting("")
        for line in f"Approval needed: {describe(request)}".split("\n"):
            in_diff = "diff" in request["details"] and line.startswith("    | ")
            self.screen.note(line, DIFF_STYLES.get(line[6:7], "0") if in_diff else BOLD)
        choices = f"[y]es, [n]o, {'[a]lways for this tool, ' if routine else ''}[l]ater"
        while (answer := await ask(f"Approve? {choices}: ", fresh=True)) is not None:
            answer = answer.strip().lower()
            if routine and answer in ("a", "always"):
                self.always.add(kind)
                return {"approved": True}
            if answer in ("y", "yes"):
                return {"approved": True}
            if answer in ("n", "no"):
                return {"approved": False, "reason": await ask("Reason (optional): ") or ""}
            if answer in ("l", "later"):
                break
        return None
