"""`chatbot shell`: a request becomes one command, which runs only at a key press."""

import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

from chatbot.engine.session import Session
from chatbot.errors import ChatbotError, CutOff, UsageError
from chatbot.readers.attachments import user_message
from chatbot.terminal.drawing import show
from chatbot.terminal.notices import introduce
from chatbot.terminal.screen import Screen
from chatbot.text import escaped
from chatbot.workspace import shell

SYSTEM = """\
You write commands for {shell} on {system}. Reply to a request with the one simplest command that \
does it, in a code block, and with nothing else. Use the programs that this system comes with, and \
work in the current folder unless another is named."""
EXPLAIN = "Explain in a few lines what this does, and name anything it changes or deletes:\n\n{}"
CHOICES = "[r]un, [e]dit, e[x]plain, [c]ancel: "


def system_prompt() -> str:
    system = platform.system().replace("Darwin", "macOS")
    with suppress(OSError):
        system = f"Linux ({platform.freedesktop_os_release()['PRETTY_NAME']})"
    return SYSTEM.format(shell=Path(shell.program()[0]).stem, system=system)


async def agree(screen: Screen, session: Session, request: str) -> str | None:
    """The command to run, if the user wants one run."""
    from chatbot.terminal.markdown.blocks import first_code

    if not request.strip():
        raise UsageError("Say what the command should do.")
    session.open("history")
    introduce(screen, session)
    with screen.busy("starting"):
        conversation = await session.run()
    screen.muted = True
    turn = await show(screen, conversation.send(user_message(request)))
    screen.muted = False
    if turn.cut_off:
        raise CutOff
    command = first_code(turn.answer).strip()
    command = escaped(re.sub(r"^\$ |^`([^`]*)`$", r"\1", command))
    if not command:
        raise ChatbotError("The model proposed no command. Try again.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        screen.out(command)
        return None
    from chatbot.terminal.prompt import ask, ask_for_key

    screen.out(command)
    while (key := await ask_for_key(CHOICES, "rexc")) in ("e", "x"):
        if key == "e":
            command = await ask("$ ", default=command) or command
        else:
            await show(screen, conversation.send(user_message(EXPLAIN.format(command))))
            screen.out(f"\n{command}")
    return command if key == "r" else None
