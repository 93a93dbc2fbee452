"""Starting or continuing a research run, and delivering its article."""

import json
from pathlib import Path
from typing import Any

from chatbot.engine.session import Session
from chatbot.errors import ChatbotError, NoArticle
from chatbot.terminal import listings
from chatbot.terminal.drawing import show
from chatbot.terminal.notices import say_how_to_resume
from chatbot.terminal.screen import Screen


async def research(
    screen: Screen, session: Session, request: dict[str, Any] | None, decisions: dict[str, Any]
) -> None:
    """With no request, the thread's run goes on from its last checkpoint."""
    options = session.options
    with screen.busy("starting"):
        run = await session.run()
    try:
        if request:
            session.threads.append(session.thread, [{"role": "user", "content": request["topic"]}])
            session.remember_settings()
            turn = await show(screen, run.advance(request))
        elif session.thread.pending:
            turn = await show(screen, run.resume(decisions))
        elif (await run.program.graph.aget_state(run.config)).created_at:
            turn = await show(screen, run.advance(None))
        else:
            raise ChatbotError(f"The thread {session.thread.name} has no run to go on with.")
    except NoArticle:
        raise
    except BaseException:
        if not session.thread.pending:
            say_how_to_resume(screen, session)
        raise
    report = (await run.program.graph.aget_state(run.config)).values["report"]
    # A finished run has no options left to keep, so `-c` prints its article.
    session.threads.update(session.thread, options=None)
    if options.output:
        try:
            listings.save(screen, Path(options.output), report["article"], options.force)
        except ChatbotError:
            screen.markdown(report["article"])
            raise
    if options.as_json:
        screen.out(json.dumps(report | {"cost": turn.cost}))
    elif not options.output:
        screen.markdown(report["article"])
    if options.usage:
        listings.usage(screen, turn)
