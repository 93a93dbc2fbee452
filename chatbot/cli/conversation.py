"""A conversational stage's options and standard input decide how the conversation is held."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from chatbot.background import in_thread
from chatbot.cli.context import Context
from chatbot.errors import ChatbotError, UsageError
from chatbot.readers.attachments import Attachment
from chatbot.readers.formats import read_text
from chatbot.settings import Options
from chatbot.stages import STAGES
from chatbot.storage.database import Database
from chatbot.storage.exchange import parse_json
from chatbot.storage.threads import Threads
from chatbot.terminal.conversation import Conversation
from chatbot.terminal.keyboard import read_piped
from chatbot.text import is_url, storable


def converse(context: Context, stage: str, given: dict[str, Any]) -> int:
    options = _options(given)
    name, latest = given.get("thread"), given.get("latest", False)
    if (name is not None) + latest + options.no_save > 1:
        raise UsageError("Give only one of --thread, --continue and --no-save.")
    saves = STAGES[stage].saves and not options.no_save
    threads = context.threads(given.get("database")) if saves else Threads(Database())
    if given.get("orders"):
        from chatbot.readers.orders import OrderFile
        from chatbot.storage.orders import Orders

        Orders(threads.database).load(file := OrderFile(Path(given["orders"])))
        context.screen.note(file.summary())
    if given.get("serve_mcp"):
        from chatbot.cli.mcp import serve

        context.run(lambda: serve(context, threads))
        return 0
    prompt, piped = " ".join(given["prompt"]), not sys.stdin.isatty()
    one_turn = given["prompt"] or (piped and (options.system or given["files"] or given["schema"]))
    session = context.session(
        options, threads, interactive=not (one_turn or piped), trace=given["trace"]
    )
    chat = Conversation(session)

    async def work() -> None:
        session.open(stage, name, latest)
        session.introduce()
        await chat.attach(given["files"])
        if session.interactive:
            return await chat.in_terminal()
        if not one_turn:
            return await (chat.once("") if given["no_stdin"] else chat.piped())
        if piped and not given["no_stdin"] and (text := await in_thread(read_piped)).strip():
            chat.attachments.append(Attachment("stdin", text.rstrip("\n")))
        return await chat.once(prompt)

    context.run(work, session)
    return int(chat.failed)


def _options(given: dict[str, Any]) -> Options:
    options = Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})
    options.system = options.system and storable(options.system)
    options.schema = given["schema"] and _schema(Path(given["schema"]))
    for source in options.docs:
        if not (is_url(source) or os.path.exists(os.path.expanduser(source))):
            raise UsageError(f"There is no file or folder {source}.")
    return options


def _schema(path: Path) -> dict[str, Any]:
    import jsonschema

    try:
        schema: dict[str, Any] = parse_json(read_text(path), str(path), {"type": "object"})
        (validator := jsonschema.validators.validator_for(schema)).check_schema(schema)
        # Unknown keywords are allowed and ignored, so a sample answer would pass as a schema.
        rules = schema.keys() & validator.VALIDATORS.keys() - {"format"}
        others = [key for key in schema.keys() - rules if not key.startswith(("$", "x-"))]
        if schema and (not rules or (rules == {"type"} and set(others) - {"title", "description"})):
            raise jsonschema.SchemaError(
                f"{', '.join(sorted(others))} would constrain nothing. Write it as "
                '{"type": "object", "properties": {"name": {"type": "string"}}}.'
            )
    except jsonschema.SchemaError as error:
        raise UsageError(f"{path} is not a JSON schema: {error.message}") from error
    except ChatbotError as error:
        raise UsageError(str(error)) from error
    return schema
