"""The lines that open and close a session."""

import shlex
import socket
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from chatbot.engine.session import Session
from chatbot.errors import ChatbotError
from chatbot.models import services
from chatbot.models.choice import EMBEDDED
from chatbot.settings import Settings
from chatbot.terminal.screen import Screen
from chatbot.text import is_nearby
from chatbot.tuning import describe


def introduce(screen: Screen, session: Session) -> None:
    """The opening line; outside a terminal, only that a download is coming."""
    choice, thread = session.choice, session.thread
    if session.interactive:
        name = f" · thread {thread.name}" if session.saved else ""
        screen.note(f"{thread.stage} · {choice.model} on {choice.place}{name} · /help")
        if session.options.all_tuning:
            screen.note(f"options: {describe(session.options.all_tuning)}")
        if session.options.workspace:
            screen.note(f"workspace: {session.options.workspace}")
    if not session.model_is_ready:
        screen.once(choice.download_notice)
    if choice.model == EMBEDDED and (session.interactive or not session.model_is_ready):
        screen.once(
            "This model runs on your computer. For a provider's, run `chatbot keys set openai` "
            "or set OPENAI_API_KEY. `chatbot providers list` shows the others."
        )
        if model := _ollamas_model(session.settings):
            screen.once(
                f"Ollama is running. Use its models with `-m {model}`, or always with "
                f"`chatbot models default {model}`."
            )


@cache
def _ollamas_model(settings: Settings) -> str | None:
    """The HTTP library is loaded only if something listens there: the prompt is waiting."""
    with suppress(OSError, ValueError, ChatbotError):
        if is_nearby(url := services.url(settings, "ollama")):
            address = urlsplit(url)
            socket.create_connection((address.hostname, address.port or 80), 0.1).close()
            from chatbot.models.listing import served

            names = [row["name"] for row in served(settings, "ollama", 0.5)]
            return str(next((name for name in names if "embed" not in name), "ollama:NAME"))
    return None


def say_how_to_resume(screen: Screen, session: Session) -> None:
    if not (session.saved and session.thread.length):
        return
    # A workflow keeps its options. A conversation takes them anew each time.
    limits = [] if session.stage.workflow else ["no_web", "no_tools", "confirm_tools"]
    flags = [f" --{name.replace('_', '-')}" for name in limits if getattr(session.options, name)]
    if folder := session.options.workspace:
        flags.append(f" --workspace {shlex.quote(folder)}")
    flags += [" --database URL"] if session.threads.database.shared else []
    name = shlex.quote(session.thread.name)
    screen.note(f"Resume with: chatbot {session.stage.command} --thread {name}{''.join(flags)}")
