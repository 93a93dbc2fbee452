"""What a paused graph asks of a human, and how they can answer later."""

import json
import shlex
from collections.abc import Awaitable, Callable
from typing import Any

from chatbot.errors import Paused
from chatbot.storage.threads import Thread

ID_SHOWN = 8
Decision = dict[str, Any]  # {"approved": bool, "reason": str}
# Is handed a request, and returns None to leave it for later.
Approver = Callable[[dict[str, Any]], Awaitable[Decision | None]]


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
