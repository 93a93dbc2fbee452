"""The options that several commands share."""

import os
from collections.abc import Callable
from typing import Any

import click
from click import IntRange, option

from chatbot import tuning
from chatbot.cli.context import Context


def together[F: Callable[..., Any]](*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def flag[F: Callable[..., Any]](*names: str, help: str) -> Callable[[F], F]:
    return option(*names, is_flag=True, help=help)


def repeated[F: Callable[..., Any]](*names: str, help: str, **more: Any) -> Callable[[F], F]:
    return option(*names, multiple=True, help=f"{help}; may repeat.", **more)


def output[F: Callable[..., Any]](help: str) -> Callable[[F], F]:
    return option("-o", "--output", metavar="FILE", callback=writable, help=help)


def count[F: Callable[..., Any]](
    *names: str, least: int = 1, help: str, **more: Any
) -> Callable[[F], F]:
    return option(*names, type=IntRange(least, 10**12), metavar="N", help=help, cls=Plain, **more)


class Plain(click.Option):
    """Keeps a number's range out of the help."""

    def get_help_extra(self, ctx: click.Context) -> Any:
        return {key: value for key, value in super().get_help_extra(ctx).items() if key != "range"}


def thread_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [t.name for t in Context().threads().recent(500) if t.name.startswith(start)]


def model_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from chatbot.models.listing import completions

    return completions(Context().settings, start)


def provider_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from chatbot.models.services import names

    return [name for name in names(Context().settings) if name.startswith(start)]


def role_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from chatbot.roles import files

    return [name for name in files(Context().settings) if name.startswith(start)]


def tuning_of(arguments: dict[str, Any]) -> tuning.Tuning:
    """Takes the options that shape the model's answers out of a command's arguments."""
    named = tuning.checked(tuning.merged({name: arguments.pop(name) for name in tuning.NAMED}))
    return {k: v for text in arguments.pop("free") for k, v in tuning.parse(text).items()} | named


def writable(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    """Found out before the work is done, not after."""
    if path and (os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or ".")):
        raise click.BadParameter(f"{path} is a folder, or its folder does not exist.")
    return path and os.path.abspath(path)


def refuse_to_overwrite(path: str | None, force: bool) -> None:
    if path and os.path.isfile(path) and os.path.getsize(path) and not force:
        raise click.UsageError(f"{path} exists. Choose another name, or add --force to replace it.")


EXISTING_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
EXISTING_PATH = click.Path(exists=True, resolve_path=True)

as_json = flag("--json", "as_json", help="Print JSON.")
force = flag("--force", help="Replace the file if it exists.")
trace = flag("--trace", help="Show each node as it runs, and what it changed.")
model = option(
    "-m",
    "--model",
    shell_complete=model_names,
    help="PROVIDER:NAME, a short name, local, local:REPO or local:FILE.gguf.",
)
database = option("--database", metavar="URL", help="Keep runs and orders in PostgreSQL.")
thread_name = click.argument("name", shell_complete=thread_names)
no_web = flag("--no-web", help="Offer no web tools.")
run = together(
    model,
    option("--effort", type=click.Choice(tuning.EFFORTS), help="How much the model reasons."),
    option("--temperature", type=float, metavar="X", help="From 0, steady, to 2, varied."),
    count("--max-tokens", help="The longest reply, in tokens."),
    repeated("--option", "free", metavar="KEY=VALUE", help="Send a field of the provider's own"),
    count("--budget", help="Tokens that the run may spend."),
    as_json,
    flag("--raw", help="Show the model's text as it is, without drawing its Markdown."),
    flag("-u", "--usage", help="Print the tokens used and their cost."),
    trace,
)
confirming = together(
    flag("--confirm-tools", help="Pause before every tool call."),
    flag("-y", "--yes", help="Approve tool calls in advance (never refunds)."),
)
saved = together(
    option(
        "--thread",
        metavar="NAME",
        shell_complete=thread_names,
        help="Open or create a named thread.",
    ),
    flag("-c", "--continue", "latest", help="Go on with the latest thread."),
)
conversation = together(
    click.argument("prompt", nargs=-1),
    run,
    option("-s", "--system", help="The system prompt."),
    option("-r", "--role", shell_complete=role_names, help="Use a saved system prompt."),
    flag("-x", "--extract", help="Print only the answer's first code block."),
    repeated(
        "-f", "--file", "files", metavar="PATH", help="Attach a file, a folder, a pattern or a URL"
    ),
    option("--schema", type=EXISTING_FILE, help="Make the answer fit a JSON schema."),
    count("--max-turns", least=0, help="End after so many turns; 0 means never."),
    count("--context", help="Tokens of history sent to the model."),
    flag("--no-stdin", help="Leave piped input unread."),
)
tools = together(
    count("--max-steps", least=0, default=8, show_default=True, help="Tool rounds in one turn."),
    no_web,
    flag("--no-tools", help="Offer no tools."),
    confirming,
)
no_save = flag("--no-save", help="Store and recall no threads or facts.")
