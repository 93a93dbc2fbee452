"""Getting a human's decision on what a paused graph wants to do."""

import json
import shlex
import sys
from dataclasses import dataclass, field
from typing import Any

from chatbot.errors import Paused
from chatbot.storage.threads import Thread
from chatbot.terminal.screen import BOLD, Screen

ID_SHOWN = 8
Decision = dict[str, Any]  # {"approved": bool, "reason": str}


def describe(request: dict[str, Any]) -> str:
    """In full, since what is cut off cannot be judged. No value can pose as another field."""
    lines = [request["action"]]
    for name, value in request["details"].items():
        items = value if isinstance(value, list) and value else [value]
        texts = [
            item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
            for item in items
        ]
        text = "\n".join(["", *texts]) if len(texts) > 1 or "\n" in texts[0] else texts[0]
        lines.append(f"  {name}: {text}".replace("\n", "\n    | "))
    return "\n".join(lines)


def needs_id(thread: Thread) -> bool:
    """Whether someone who approves this thread may have another request in mind."""
    return any(request.get("replaces") for request in thread.paused.get("requests", []))


def still_waiting(thread: Thread, shared_database: bool) -> Paused:
    """What waits, and the commands that answer it."""
    name = shlex.quote(thread.name) + (" --database URL" if shared_database else "")
    approve, reject = f"chatbot approvals approve {name}", f"chatbot approvals reject {name}"
    lines = []
    for request in thread.paused["requests"]:
        lines.append(f"Waiting for approval: {describe(request)}")
        if needs_id(thread):
            lines.append(f"Approve it with `{approve} --only {request['id'][:ID_SHOWN]}`.")
    if needs_id(thread):
        lines.append(f"An earlier request was replaced, so the id is needed. Or use `{reject}`.")
    else:
        lines.append(f"Answer with `{approve}` or `{reject}`.")
    return Paused("\n".join(lines))


@dataclass
class Reviewer:
    screen: Screen
    approve_routine: bool
    always: set[str] = field(default_factory=set)

    async def decide(self, request: dict[str, Any]) -> Decision | None:
        """None if nobody can be asked, or they leave it for later."""
        routine = request.get("routine")
        # "Always" covers the tool, but not a warning that the user has yet to see.
        kind = f"{request['action']} {request['details'].get('note', '')}"
        if routine and (self.approve_routine or kind in self.always):
            return {"approved": True}
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return None
        from chatbot.terminal.prompt import ask

        self.screen.note(f"Approval needed: {describe(request)}", BOLD)
        choices = (
            "[y]es, [n]o, [a]lways for this tool, [l]ater" if routine else "[y]es, [n]o, [l]ater"
        )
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
