"""`chatbot roles`."""

import re

import click

from chatbot.cli import options as shared
from chatbot.cli import warm
from chatbot.cli.context import Context
from chatbot.errors import ChatbotError, UsageError

role_name = click.argument("name", shell_complete=shared.role_names)


@click.group()
def roles() -> None:
    """Saved system prompts, for -r and /role."""


@roles.command("list")
@shared.as_json
@click.pass_obj
def list_roles(context: Context, as_json: bool) -> None:
    """List the roles."""
    from chatbot.roles import files, read
    from chatbot.terminal import listings

    rows = []
    for name, path in files(context.settings).items():
        try:
            rows.append({"name": name, "prompt": read(path).prompt})
        except (ChatbotError, OSError) as error:
            context.screen.error(str(error))
    listings.records(context.screen, rows, as_json, "")


@roles.command()
@role_name
@click.pass_obj
def show(context: Context, name: str) -> None:
    """Print a role's file."""
    from chatbot.readers.formats import read_text
    from chatbot.roles import find

    context.screen.out(read_text(find(context.settings, name)).rstrip())


@roles.command()
@role_name
@click.pass_obj
def edit(context: Context, name: str) -> None:
    """Write or change a role in $EDITOR. A built-in one is copied first."""
    from chatbot.roles import files, read

    warm.require_terminal()
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError("A role's name has only letters, digits, dots and hyphens.")
    folder = context.settings.config_folder / "roles"
    found = files(context.settings).get(name.lower())
    path = found if found and found.parent == folder else folder / f"{name}.md"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if found and found != path:
        path.write_bytes(found.read_bytes())
    click.edit(filename=str(path))
    context.screen.note(f"Saved {path}." if path.exists() and read(path) else "Nothing was saved.")
