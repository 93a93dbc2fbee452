"""Files and commands at the prompt: @path, !command, and taking an edit back."""

from collections.abc import Sequence

from chatbot.errors import ChatbotError
from chatbot.readers.attachments import Attachment
from chatbot.readers.gathering import mentioned
from chatbot.storage.threads import Record
from chatbot.terminal.conversation import Conversation
from chatbot.terminal.prompt import ask
from chatbot.text import one_line

OUTPUT_CHARACTERS = 100_000


async def say_with_mentions(chat: Conversation, text: str) -> None:
    await chat.attach(mentioned(text))
    await chat.say(text)


async def run_own_command(chat: Conversation, command: str) -> None:
    from chatbot.workspace.shell import run

    if not command:
        raise ChatbotError("Write a command after the !, as in !git diff.")
    settings, name = chat.session.settings, f"!{one_line(command, 200)}"
    output = await run(command, characters=OUTPUT_CHARACTERS, show=chat.screen.verbatim)
    chat.attachments.append(Attachment(name, settings.redact(output)))
    if not output.endswith("[exit code 0]"):
        chat.screen.note(output.rpartition("\n")[2])
    chat.announce(name, chat.attachments[-1:])


async def offer_to_take_back(chat: Conversation, records: Sequence[Record]) -> None:
    """The edits of turns that are taken back, the latest first."""
    from chatbot.workspace.changes import take_back

    for undo in [record["undo"] for record in reversed(records) if "undo" in record]:
        verb = "Delete the new file" if undo["before"] is None else "Take back the edit of"
        chat.screen.note(f"{verb} {undo['path']}?", "0")
        if (await ask("[y]es, [n]o: ", fresh=True) or "").strip().lower() in ("y", "yes"):
            try:
                take_back(undo)
            except ChatbotError as error:
                chat.screen.error(str(error))
