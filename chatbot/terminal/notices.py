"""The lines that open and close a session."""

import shlex

from chatbot.engine.session import Session
from chatbot.models.choice import EMBEDDED
from chatbot.terminal.screen import Screen


def introduce(screen: Screen, session: Session) -> None:
    """The opening line; outside a terminal, only that a download is coming."""
    choice, thread = session.choice, session.thread
    if session.interactive:
        name = f" · thread {thread.name}" if session.saved else ""
        screen.note(f"{thread.stage} · {choice.model} on {choice.place}{name} · /help")
    if not session.model_is_ready:
        screen.note(choice.download_notice)
    if choice.model == EMBEDDED and (session.interactive or not session.model_is_ready):
        screen.prose(
            "This model runs on your computer. For a provider's, set OPENAI_API_KEY or "
            f"ANTHROPIC_API_KEY in the environment or in {session.settings.config_folder / '.env'}."
        )


def say_how_to_resume(screen: Screen, session: Session) -> None:
    if not (session.saved and session.thread.length):
        return
    # A workflow keeps its options. A conversation takes them anew each time.
    limits = [] if session.stage.workflow else ["no_web", "no_tools", "confirm_tools"]
    flags = [f" --{name.replace('_', '-')}" for name in limits if getattr(session.options, name)]
    flags += [" --database URL"] if session.threads.database.shared else []
    name = shlex.quote(session.thread.name)
    screen.note(f"Resume with: chatbot {session.stage.command} --thread {name}{''.join(flags)}")
