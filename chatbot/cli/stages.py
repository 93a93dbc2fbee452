"""One subcommand a stage."""

import sys
from typing import Any

import click

from chatbot.cli import options as shared
from chatbot.cli import warm
from chatbot.cli.context import Context
from chatbot.cli.options import EXISTING_FILE, EXISTING_PATH
from chatbot.errors import UsageError


@click.command(context_settings={"ignore_unknown_options": True})  # so that -12 is a number
@click.argument("numbers", nargs=-1, metavar="[A B]")
@shared.trace
@click.pass_obj
def gcd(context: Context, numbers: tuple[str, ...], trace: bool) -> None:
    """State, nodes and a conditional edge; no model."""
    if len(numbers) not in (0, 2):
        raise UsageError("Give two whole numbers, or none to be asked for them.")
    from chatbot.terminal.exercises import run_gcd

    _ = context.settings  # they may turn LangSmith on
    context.run(lambda: run_gcd(context.screen, list(numbers), trace))


def conversational(name: str, summary: str, *more: Any) -> click.Command:
    description = f"{summary}\n\nWith a PROMPT, one turn; piped text is attached to it."

    @click.command(name, help=description)
    @shared.together(shared.conversation, *more)
    @click.pass_obj
    def command(context: Context, /, **arguments: Any) -> warm.Outcome:
        if sys.stdin.isatty() and not arguments["prompt"]:
            warm.require_terminal()
        elif (outcome := warm.hand_over_one_shot()) is not None:
            return outcome
        from chatbot.cli.conversation import converse

        return converse(context, name, arguments)

    return command


basic = conversational("basic", "A model; every query stands alone.")
history = conversational("history", "Message history, and a cap of five turns.")
search = conversational(
    "search", "Web search, reading a page, and leaving when you mean to.", shared.tools
)
rag = conversational(
    "rag",
    "Answers from your documents, with sources.",
    shared.repeated("--docs", metavar="PATH_OR_URL", help="Use these sources, not the library"),
)
memory = conversational(
    "memory", "Threads and lasting facts in SQLite.", shared.tools, shared.saved, shared.no_save
)
chat = conversational(
    "chat",
    "The daily assistant: parts 1 to 3, and your own tools.",
    shared.tools,
    shared.saved,
    shared.no_save,
    click.option(
        "--workspace",
        type=click.Path(exists=True, file_okay=False, resolve_path=True),
        metavar="DIR",
        help="Let the model read this folder and, if you approve, edit it and run commands.",
    ),
    shared.repeated("--tools", type=EXISTING_FILE, help="Offer this Python file's @tool functions"),
    shared.repeated("--mcp", type=EXISTING_FILE, help="Use the servers of this mcpServers JSON"),
)
support = conversational(
    "support",
    "A shop's support agent whose refunds wait for a human.",
    shared.tools,
    shared.saved,
    shared.database,
    click.option("--orders", type=EXISTING_FILE, help="Load the order book from this CSV file."),
    click.option("--policy", type=EXISTING_PATH, help="The shop's own refund policy."),
    shared.flag("--serve-mcp", help="Serve the order tools over MCP on stdio."),
)


@click.command()
@click.argument("request", nargs=-1, required=True)
@shared.together(shared.model, shared.trace)
@click.pass_obj
def shell(
    context: Context, request: tuple[str, ...], model: str | None, trace: bool
) -> warm.Outcome:
    """Propose a command; run, edit or explain it at a key press."""
    if (outcome := warm.hand_over_one_shot()) is not None:
        return outcome
    from chatbot.options import Options
    from chatbot.storage.database import Database
    from chatbot.storage.threads import Threads
    from chatbot.terminal import proposal
    from chatbot.workspace.shell import program

    options = Options(model=model, system=proposal.system_prompt(), max_turns=0)
    session = context.session(options, Threads(Database()), trace=trace)
    command = context.run(
        lambda: proposal.agree(context.screen, session, " ".join(request)), session
    )
    return [*program(), command] if command else 0


@click.command()
@click.argument("topic", nargs=-1)
@click.option(
    "--review",
    type=click.Choice(["autonomous", "review_before_writing", "review_at_each_stage"]),
    default="autonomous",
    help="When to pause for your approval.",
)
@shared.count("--max-iterations", default=7, show_default=True, help="Rounds of searching.")
@shared.flag("--quick", help="A short report from one agent loop.")
@shared.flag("--library", help="Use your documents as a source too.")
@shared.output("Write the article to a file.")
@shared.together(shared.force, shared.run, shared.no_web, shared.confirming, shared.saved)
@click.pass_obj
def research(
    context: Context,
    /,
    topic: tuple[str, ...],
    review: str,
    max_iterations: int,
    quick: bool,
    library: bool,
    thread: str | None,
    latest: bool,
    trace: bool,
    **arguments: Any,
) -> None:
    """Plan, search, write, and check every claim."""
    from chatbot.options import Options
    from chatbot.terminal.notices import introduce
    from chatbot.terminal.research import research as carry_out
    from chatbot.text import storable

    text = storable(" ".join(topic).strip())
    if (text and latest) or not (text or latest or thread):
        raise UsageError("Give a topic, or go on with a run by -c or --thread.")
    if quick and (library or review != "autonomous"):
        raise UsageError("--quick takes neither --library nor --review; see --confirm-tools.")
    if arguments["confirm_tools"] and text and not quick:
        raise UsageError("--confirm-tools goes with --quick; see --review.")
    shared.refuse_to_overwrite(arguments["output"], arguments["force"])
    arguments["tuning"] = shared.tuning_of(arguments)
    session = context.session(Options(**arguments), context.threads(), trace=trace)
    request = {
        "topic": text,
        "review_mode": review,
        "max_iterations": max_iterations,
        "library": library,
    }

    async def work() -> None:
        session.open("research:quick" if quick else "research", thread, latest)
        if text and session.thread.length:
            raise UsageError(
                f"The thread {thread} has a run already. Leave out the topic to go on."
            )
        introduce(context.screen, session)
        await carry_out(context.screen, session, request if text else None, {})

    context.run(work, session)


@click.command()
@click.argument("name", required=False)
@shared.together(shared.model, shared.trace)
@click.pass_obj
def patterns(context: Context, name: str | None, model: str | None, trace: bool) -> None:
    """Seven small graphs that need no key or network."""
    from chatbot.stages.patterns import PATTERNS
    from chatbot.terminal import listings

    if name is None:
        return listings.table(context.screen, list(PATTERNS.items()), "")
    if name not in PATTERNS:
        raise UsageError(f"There is no pattern {name!r}. Choose from {', '.join(PATTERNS)}.")
    if model and name != "tools":
        raise UsageError("Only the pattern `tools` uses a model.")
    from chatbot.terminal.exercises import run_pattern

    _ = context.settings  # they may turn LangSmith on
    real = context.model(model) if model else None
    return context.run(lambda: run_pattern(context.screen, name, trace, real))
