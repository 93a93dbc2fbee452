"""`chatbot approvals`."""

from typing import Any

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.errors import ChatbotError

decision_options = shared.together(
    shared.thread_name,
    click.option("--reason", default="", help="Why; the model is told."),
    click.option(
        "--only", metavar="ID", help="Decide this request alone, not all of the thread's."
    ),
    shared.database,
    click.pass_obj,
)


@click.group()
def approvals() -> None:
    """Runs that wait for your decision."""


@approvals.command("list")
@shared.together(shared.as_json, shared.database)
@click.pass_obj
def list_approvals(context: Context, as_json: bool, database: str | None) -> None:
    """List what is waiting."""
    from chatbot.engine.approvals import ID_SHOWN, describe

    rows = []
    for thread in context.threads(database).paused():
        for request in thread.paused["requests"]:
            row = {"thread": thread.name, "stage": thread.stage, "id": request["id"][:ID_SHOWN]}
            rows.append(row | {"action": request["action"], "details": request["details"]})
            if not as_json:
                context.screen.out(f"{thread.name} ({row['id']}): {describe(request)}")
    if as_json:
        context.screen.json(rows)
    elif not rows:
        context.screen.note("Nothing is waiting.")


@approvals.command()
@decision_options
def approve(context: Context, /, **arguments: Any) -> None:
    """Approve, and let the run go on."""
    _decide(context, True, **arguments)


@approvals.command()
@decision_options
def reject(context: Context, /, **arguments: Any) -> None:
    """Reject, and let the run go on."""
    _decide(context, False, **arguments)


def _decide(
    context: Context, approved: bool, name: str, reason: str, only: str | None, database: str | None
) -> None:
    from chatbot.engine.approvals import describe, needs_id, still_waiting
    from chatbot.options import Options
    from chatbot.terminal.conversation import Conversation
    from chatbot.terminal.research import research

    threads = context.threads(database)
    thread = threads.get(name)
    seen = thread.pending
    options = Options(**thread.paused.get("options", {}) | {"model": None})
    session = context.session(options, threads)
    requests = [r for r in thread.paused.get("requests", []) if r["id"].startswith(only or "")]
    decisions = {request["id"]: {"approved": approved, "reason": reason} for request in requests}

    async def work() -> None:
        if requests:
            session.hold(thread, thread.stage)
        if not requests and thread.pending:
            context.screen.note(str(still_waiting(thread, threads.database.shared)))
        if not requests or thread.pending != seen:
            raise ChatbotError(f"Nothing like that waits in {name}; it may be decided already.")
        if approved and not only and needs_id(thread):
            context.screen.note("Nothing was approved.")
            raise still_waiting(thread, threads.database.shared)
        for request in requests:
            context.screen.note(f"{'Approved' if approved else 'Rejected'}: {describe(request)}")
        if session.stage.workflow:
            await research(context.screen, session, None, decisions)
        else:
            await Conversation(session, context.screen).go_on(decisions)

    context.run(work, session)
