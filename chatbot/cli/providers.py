"""`chatbot providers` and `chatbot keys`."""

import sys

import click

from chatbot.cli import options as shared
from chatbot.cli import warm
from chatbot.cli.context import Context
from chatbot.errors import UsageError

provider_name = click.argument("provider", shell_complete=shared.provider_names)


@click.group()
def providers() -> None:
    """Add servers that speak OpenAI's protocol."""


@providers.command()
@click.argument("name")
@click.argument("url")
@click.pass_obj
def add(context: Context, name: str, url: str) -> None:
    """Make a server's models available as NAME:MODEL. URL often ends in /v1."""
    from chatbot.models import services

    name = name.lower()
    services.add(context.settings, name, url)
    context.screen.note(f"Use it as -m {name}:MODEL. If it wants a key: chatbot keys set {name}")


@providers.command("list")
@shared.as_json
@click.pass_obj
def list_providers(context: Context, as_json: bool) -> None:
    """List the providers and their addresses."""
    from chatbot.models import services
    from chatbot.terminal import listings

    settings = context.settings
    rows = [{"name": n, "url": services.url(settings, n)} for n in services.names(settings)]
    listings.records(context.screen, rows, as_json, "")


@providers.command("remove")
@provider_name
@click.pass_obj
def remove_provider(context: Context, provider: str) -> None:
    """Remove a provider that you added, and its stored key."""
    with context.settings.models.changing() as saved:
        if not saved.get("providers", {}).pop(provider := provider.lower(), None):
            raise UsageError(f"You have added no provider {provider!r}.")
        # Left behind, such a name would be taken for a model of another server.
        kept = saved.get("aliases", {}).items()
        saved["aliases"] = {a: name for a, name in kept if not name.startswith(f"{provider}:")}
        if str(saved.get("default")).startswith(f"{provider}:"):
            context.screen.note(f"{saved.pop('default')} is no longer the default.")
    with context.settings.keys.changing() as stored:
        stored.pop(provider, None)


@click.group()
def keys() -> None:
    """Store providers' keys, readable by you alone."""


@keys.command("set")
@provider_name
@click.pass_obj
def set_key(context: Context, provider: str) -> None:
    """Store a key, asked for without echo or read from standard input."""
    from chatbot.models import services
    from chatbot.terminal.keyboard import read_piped

    warm.require_terminal()
    settings = context.settings
    name = services.checked_name(settings, provider)
    ask = sys.stdin.isatty()
    secret = click.prompt(f"Key for {name}", hide_input=True, err=True) if ask else read_piped()
    address = services.store_key(settings, name, secret.strip().strip("\"'"))
    context.screen.note(f"Stored. It is sent only to {address}. See: chatbot models list {name}")
    if origin := settings.origin(setting := services.key_setting(name)):
        context.screen.note(f"{setting} in {origin} comes first, as long as it is set.")


@keys.command("list")
@shared.as_json
@click.pass_obj
def list_keys(context: Context, as_json: bool) -> None:
    """List the providers that have a key, and where it is. No key is shown."""
    from chatbot.models import services
    from chatbot.terminal import listings

    settings, rows = context.settings, []
    for name in services.names(settings):
        stored = name in settings.keys.read() and str(settings.keys.path)
        places = filter(None, [settings.origin(services.key_setting(name)), stored])
        rows += [{"provider": name, "source": place} for place in places]
    listings.records(context.screen, rows, as_json, "There are no keys.")


@keys.command("remove")
@provider_name
@click.pass_obj
def remove_key(context: Context, provider: str) -> None:
    """Delete a stored key."""
    with context.settings.keys.changing() as stored:
        if not stored.pop(provider.lower(), None):
            raise UsageError(f"No key is stored for {provider!r}.")
