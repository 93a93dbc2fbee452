"""Slash commands. Each is a function; its docstring is its line in /help."""

import difflib
import os
import re
import sys
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from chatbot import roles, tuning
from chatbot.engine.catalogue import related
from chatbot.engine.session import Session
from chatbot.errors import ChatbotError
from chatbot.models import prices
from chatbot.models.choice import choose
from chatbot.readers.attachments import Attachment, attached, user_message
from chatbot.storage import exchange
from chatbot.storage.facts import Facts
from chatbot.storage.threads import Thread, typed
from chatbot.terminal import listings
from chatbot.terminal.conversation import Conversation
from chatbot.terminal.drawing import show
from chatbot.terminal.files import offer_to_take_back
from chatbot.terminal.notices import introduce

Command = Callable[[Conversation, str], Awaitable[None]]
COMMANDS: dict[str, tuple[str, Command]] = {}
KEYS = """Ctrl-J new line · Ctrl-X Ctrl-E editor · Ctrl-R search history · Tab complete
Ctrl-C stop the reply · Ctrl-D leave · @path attach a file · !command attach its output"""


def command(usage: str) -> Callable[[Command], Command]:
    def register(function: Command) -> Command:
        COMMANDS[usage.split()[0]] = usage, function
        return function

    return register


def is_command(text: str) -> bool:
    """`/etc/hosts`, and `/tmp` where that exists, begin a message."""
    word = next(iter(text.split()), "")
    return word.lower() in COMMANDS or (
        bool(re.fullmatch(r"/[\w?-]*", word)) and (word == "/" or not os.path.exists(word))
    )


async def perform(chat: Conversation, text: str) -> None:
    name, *rest = text.split(maxsplit=1)
    if name.lower() not in COMMANDS:
        near = difflib.get_close_matches(name, COMMANDS, 1) or ["/help"]
        meant = "/exit" if name in ("/quit", "/q") else near[0]
        raise ChatbotError(f"There is no command {name}. Did you mean {meant}?")
    usage, function = COMMANDS[name.lower()]
    if not rest and " " in usage and "[" not in usage:
        raise ChatbotError(f"Write it as {usage}.")
    await function(chat, "".join(rest).strip())


def choices(session: Session, name: str, start: str) -> Iterable[str] | None:
    match name:
        case "":
            return COMMANDS
        case "/resume":
            return [t.name for t in session.threads.recent(200, related(session.thread.stage))]
        case "/model":
            from chatbot.models.listing import completions

            return completions(session.settings, start)
        case "/role":
            return [*roles.files(session.settings), "off"]
        case "/set":
            return [*tuning.NAMED[:2], *(f"effort {level}" for level in tuning.EFFORTS)]
    return None


@command("/help")
async def show_help(chat: Conversation, _: str) -> None:
    """list the commands and keys"""
    lines = [f"{usage:<22}{function.__doc__}" for usage, function in COMMANDS.values()]
    chat.screen.out("\n".join([*lines, KEYS]))


@command("/exit")
async def leave(chat: Conversation, _: str) -> None:
    """leave"""
    chat.over = True


@command("/new [NAME]")
async def new(chat: Conversation, name: str) -> None:
    """start a new thread with the same model"""
    session = chat.session
    thread = Thread(
        session.thread.stage, model=session.choice.name, endpoint=session.choice.endpoint
    )
    thread.name, thread.system = name or thread.name, session.options.system
    await _switch(chat, thread, new=True)


@command("/threads")
async def threads(chat: Conversation, _: str) -> None:
    """list the latest threads"""
    listings.threads(chat.screen, chat.session.threads.recent(20))


@command("/resume [NAME]")
async def resume(chat: Conversation, name: str) -> None:
    """go on with another thread, by name or from a list"""
    if not (name := name or await _pick_thread(chat.session)):
        return
    if (thread := chat.session.threads.get(name)).id != chat.session.thread.id:
        await _switch(chat, thread)
    chat.show_last_turns()
    if chat.session.thread.pending:
        await chat.go_on({})


async def _pick_thread(session: Session) -> str:
    from chatbot.terminal.picker import pick

    found = session.threads.recent(sys.maxsize, related(session.thread.stage))
    if not (others := [thread for thread in found if thread.id != session.thread.id]):
        raise ChatbotError("There is no other thread to go on with.")
    chosen = await pick("resume: ", [(t.title, f"{t.day}  {t.name}") for t in others])
    return "" if chosen is None else others[chosen].name


@command("/rename NAME")
async def rename(chat: Conversation, name: str) -> None:
    """name this thread"""
    chat.session.threads.rename(chat.session.thread, name)
    chat.screen.note(f"This thread is now {name}.")


@command("/fork [NAME]")
async def fork(chat: Conversation, name: str) -> None:
    """go on in a copy of this thread"""
    await _switch(chat, chat.session.threads.fork(chat.session.thread, name or None))


@command("/undo [N]")
async def undo(chat: Conversation, number: str) -> None:
    """take back the last turn, or the last N"""
    if not re.fullmatch(r"([1-9]\d{0,8})?", number):
        raise ChatbotError("Write it as /undo, or with a number of turns, as in /undo 3.")
    store, turns = chat.session.threads, int(number or 1)
    last = store.messages(chat.session.thread, store.turn_start(chat.session.thread, turns))
    held = sum(record["role"] == "user" for record in last)
    if 0 < held < turns:
        raise ChatbotError(f"This thread has only {held} to take back, so nothing was changed.")
    run = await chat.session.run()
    await offer_to_take_back(chat, last)
    with store.database.transaction():
        *_, first = [run.undo() for _ in range(turns)]
    store.database.scrub()
    extent = f" {turns} turns, from" if turns > 1 else ""
    chat.screen.note(f"Took back{extent}: {listings.gist(first)}")


@command("/edit [TEXT]")
async def edit(chat: Conversation, text: str | None) -> None:
    """change your last message, and have it answered anew"""
    store, thread = chat.session.threads, chat.session.thread
    old = next(iter(store.messages(thread, store.turn_start(thread))), None)
    if not old or old["role"] != "user":
        raise ChatbotError("There is no message to edit yet.")
    text = text or await chat.prompt.edit("edit: ", typed(old))
    if not (text and text.strip()):
        chat.screen.note("Nothing was changed.")
        return
    files = [Attachment(*file) for file in attached(old["content"]) if "typed" in old]
    images = [Attachment("", image=image) for image in old.get("images", [])]
    message = user_message(text, files + images)
    await _offer_edits(chat)
    with (await chat.session.run()).retrying():
        await chat.send(message)
    store.database.scrub()


@command("/retry")
async def retry(chat: Conversation, _: str) -> None:
    """answer the last message again"""
    await _offer_edits(chat)
    with (await chat.session.run()).retrying() as message:
        await chat.send(message)


@command("/model [NAME]")
async def model(chat: Conversation, name: str) -> None:
    """show the model, or switch to another"""
    session = chat.session
    if name:
        session.choice = choose(session.settings, name)
        await session.apply_settings()
    introduce(chat.screen, session)


@command("/system [TEXT|off]")
async def system(chat: Conversation, text: str) -> None:
    """show, set or remove the system prompt"""
    session = chat.session
    if text:
        session.options.system, session.options.role_tuning = None if text == "off" else text, None
        await session.apply_settings()
    chat.screen.note(f"System prompt: {session.options.system or 'the default'}")


@command("/role [NAME|off]")
async def role(chat: Conversation, name: str) -> None:
    """list the roles, or take one on"""
    session, options = chat.session, chat.session.options
    if not name:
        return chat.screen.out(", ".join(roles.files(session.settings)))
    chosen = roles.Role("", None, {})
    if name != "off":
        chosen = roles.read(roles.find(session.settings, name))
    session.choice = choose(session.settings, chosen.model) if chosen.model else session.choice
    options.system, options.role_tuning = chosen.prompt or None, chosen.tuning
    await session.apply_settings()
    introduce(chat.screen, session)
    chat.screen.note(f"Role: {name}")


@command("/set [OPTION VALUE]")
async def set_option(chat: Conversation, text: str) -> None:
    """show the options, set one, or give none to unset it"""
    options = chat.session.options
    if text:
        name, *value = re.split(r"\s*=\s*|\s+", text.lstrip("-"), maxsplit=1)
        change = tuning.parse(f"{name}={''.join(value) or 'null'}")
        options.tuning = (options.tuning or {}) | change
        await chat.session.apply_settings()
    chat.screen.note(f"options: {tuning.describe(options.all_tuning) or 'none'}")


@command("/file PATH_OR_URL")
async def file(chat: Conversation, source: str) -> None:
    """attach a file, a folder, a pattern or a page to the next message"""
    await chat.attach([_path(source)])


@command("/workspace [DIR|off]")
async def workspace(chat: Conversation, name: str) -> None:
    """show, set or leave the folder that the model may work in"""
    options, folder = chat.session.options, Path(_path(name)).expanduser().resolve()
    if chat.session.thread.stage != "chat":
        raise ChatbotError("Only `chatbot chat` can work in a folder.")
    if name and name != "off" and not folder.is_dir():
        raise ChatbotError(f"There is no folder {name}.")
    if name:
        options.workspace = None if name == "off" else str(folder)
        await chat.session.apply_settings()
    chat.screen.note(f"workspace: {options.workspace or 'none; /workspace . opens this folder'}")


@command("/copy [code]")
async def copy(chat: Conversation, part: str) -> None:
    """copy the last answer, or its last code block"""
    from chatbot.terminal.clipboard import copy_text, last_code

    store, thread = chat.session.threads, chat.session.thread
    records = store.messages(thread, store.turn_start(thread, 2))
    answers = [r["content"] for r in records if r["role"] == "assistant" and r["content"]]
    if not answers:
        raise ChatbotError("There is no answer to copy yet.")
    chat.screen.note(copy_text(last_code(answers[-1]) if part else answers[-1]))


@command("/export [FILE]")
async def export(chat: Conversation, name: str) -> None:
    """save this thread as Markdown, or as JSON if FILE ends in .json"""
    session = chat.session
    path = Path(_path(name) or re.sub(r"[^\w-]", "-", session.thread.name) + ".md").expanduser()
    text = exchange.export(session.threads, session.thread, path.suffix.lower() == ".json")
    listings.save(chat.screen, path, text)


@command("/compact")
async def compact(chat: Conversation, _: str) -> None:
    """summarise all but the last turn now"""
    if await show(chat.screen, (await chat.session.run()).compact()):
        chat.screen.note(f"Summary: {chat.session.thread.summary or 'nothing to keep'}")
    else:
        chat.screen.note("Nothing was summarised.")


@command("/tokens")
async def tokens(chat: Conversation, _: str) -> None:
    """show what this thread has used, and how full its window is"""
    size, window = await (await chat.session.run()).window_use()
    replies = [r for r in chat.session.threads.messages(chat.session.thread) if "usage" in r]
    spent = [
        sum(r["usage"].get(f"{way}_tokens", 0) for r in replies) for way in ("input", "output")
    ]
    cost = prices.cost([bill for reply in replies for bill in reply.get("bills", [{}])])
    chat.screen.out(
        f"used: {spent[0]:,} in, {spent[1]:,} out · {prices.written(cost)} · "
        f"window: about {size:,} of {window:,}"
    )


@command("/tools")
async def tools(chat: Conversation, _: str) -> None:
    """list what the model may call"""
    run = await chat.session.run()
    await show(chat.screen, run.settle_tools(patient=False))
    listings.table(
        chat.screen, [(t.name, t.description) for t in run.program.toolbox.tools], "No tools."
    )


@command("/facts [forget FACT]")
async def facts(chat: Conversation, text: str) -> None:
    """list what is remembered about you, or forget one fact"""
    known = Facts(chat.session.home)
    if text:
        verb, _, wanted = text.partition(" ")
        if verb != "forget":
            raise ChatbotError("Write it as /facts, or /facts forget FACT.")
        chat.screen.note(known.forget(known.match(wanted)))
    else:
        listings.facts(chat.screen, known.all())


@command("/graph")
async def graph(chat: Conversation, _: str) -> None:
    """draw this stage's graph"""
    from chatbot.terminal.diagram import Diagram

    chat.screen.out(Diagram((await chat.session.run()).program.graph).text())


async def _offer_edits(chat: Conversation) -> None:
    store, thread = chat.session.threads, chat.session.thread
    await offer_to_take_back(chat, store.messages(thread, store.turn_start(thread)))


async def _switch(chat: Conversation, thread: Thread, new: bool = False) -> None:
    session = chat.session
    await session.unload()
    # The command line's options were meant for the first thread; this one has its own.
    before = dict(vars(session.options))
    if not new:
        session.options.system = session.options.tuning = session.options.role_tuning = None
    session.options.model = None
    try:
        session.hold(thread, session.thread.stage, new)
    except ChatbotError:
        vars(session.options).update(before)
        raise
    introduce(chat.screen, session)


def _path(text: str) -> str:
    """As a terminal types a file that is dropped on it."""
    return text.strip("'\"").replace("\\ ", " ")
