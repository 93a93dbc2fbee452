"""A conversational stage's options and standard input decide how the conversation is held."""

import os
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from chatbot import roles
from chatbot.background import in_thread
from chatbot.cli.context import Context
from chatbot.cli.options import tuning_of
from chatbot.engine.catalogue import STAGES
from chatbot.errors import ChatbotError, UsageError
from chatbot.json_file import parse_json
from chatbot.options import Options
from chatbot.readers.attachments import piped_attachments
from chatbot.readers.formats import read_text
from chatbot.storage.database import Database
from chatbot.storage.threads import Threads
from chatbot.terminal.conversation import Conversation
from chatbot.terminal.keyboard import read_piped_bytes
from chatbot.terminal.notices import introduce
from chatbot.text import is_url, paragraphs, storable


def converse(context: Context, stage: str, arguments: dict[str, Any]) -> int:
    options = _options(context, arguments)
    name, latest = arguments.get("thread"), arguments.get("latest", False)
    if (name is not None) + latest + options.no_save > 1:
        raise UsageError("Give only one of --thread, --continue and --no-save.")
    saves = STAGES[stage].saves and not options.no_save
    threads = context.threads(arguments.get("database")) if saves else Threads(Database())
    if arguments.get("orders"):
        from chatbot.support.order_book import Orders
        from chatbot.support.order_file import OrderFile

        file = OrderFile(Path(arguments["orders"]))
        Orders(threads.database).load(file)
        context.screen.note(file.summary())
    if arguments.get("serve_mcp"):
        from chatbot.support.mcp_server import serve

        context.run(
            lambda: serve(lambda: context.session(Options(model="local"), threads), threads)
        )
        return 0
    prompt, piped = " ".join(arguments["prompt"]), not sys.stdin.isatty()
    one_turn = arguments["prompt"] or (
        piped and (context.bare or options.system or arguments["files"] or arguments["schema"])
    )
    session = context.session(
        options, threads, interactive=not (one_turn or piped), trace=arguments["trace"]
    )
    chat = Conversation(session, context.screen)

    async def work() -> None:
        session.open(stage, name, latest)
        introduce(context.screen, session)
        await chat.attach(arguments["files"])
        if session.interactive:
            from chatbot.terminal.interactive import in_terminal

            return await in_terminal(chat)
        if not one_turn:
            return await (chat.once("") if arguments["no_stdin"] else chat.piped())
        if piped and not arguments["no_stdin"]:
            data = await in_thread(read_piped_bytes)
            chat.attachments += await in_thread(piped_attachments, data, context.screen.note)
        return await chat.once(prompt)

    context.run(work, session)
    return int(chat.failed)


def _options(context: Context, arguments: dict[str, Any]) -> Options:
    arguments["tuning"] = tuning_of(arguments)
    options = Options(**{f.name: arguments[f.name] for f in fields(Options) if f.name in arguments})
    if arguments["role"]:
        role = roles.read(roles.find(context.settings, arguments["role"]))
        options.system = paragraphs(role.prompt, options.system or "")
        options.model, options.role_tuning = options.model or role.model, role.tuning
    options.system = options.system and storable(options.system)
    options.schema = arguments["schema"] and _schema(Path(arguments["schema"]))
    for source in options.docs:
        if not (is_url(source) or os.path.exists(os.path.expanduser(source))):
            raise UsageError(f"There is no file or folder {source}.")
    return options


def _schema(path: Path) -> dict[str, Any]:
    import jsonschema

    try:
        schema: dict[str, Any] = parse_json(read_text(path), str(path), {"type": "object"})
        validator = jsonschema.validators.validator_for(schema)
        validator.check_schema(schema)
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
