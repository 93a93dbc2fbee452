"""`chatbot models`."""

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.errors import ChatbotError, UsageError


@click.group()
def models() -> None:
    """List models, choose the default, and give short names."""


@models.command("list")
@click.argument("provider", required=False, shell_complete=shared.provider_names)
@shared.as_json
@click.pass_obj
def list_models(context: Context, provider: str | None, as_json: bool) -> int:
    """List what each provider serves, with context and price where known."""
    from chatbot.models import listing, services
    from chatbot.models.choice import EMBEDDED, aliases
    from chatbot.terminal import listings

    context.confirm_folder()
    settings, screen, failed = context.settings, context.screen, False
    asked = (
        [services.checked_name(settings, provider)] if provider else listing.configured(settings)
    )
    embedded = {"name": f"local:{EMBEDDED}", "context": None, "input_price": 0, "output_price": 0}
    rows: list[listing.Listed] = [] if provider else [embedded]
    for name, found in zip(asked, listing.each_served(settings, asked), strict=True):
        only_tried = name in ("ollama", "lmstudio") and not services.endpoint(settings, name)
        if not isinstance(found, ChatbotError):
            rows += map(listing.with_prices, found)
        elif provider or not (only_tried and isinstance(found, listing.Unreachable)):
            screen.error(str(found))
            failed = True
    short = aliases(settings)
    rows = [row | {"aliases": [a for a in short if short[a] == row["name"]]} for row in rows]
    if as_json:
        screen.json(rows)
    else:
        listings.models(screen, rows)
    return int(failed and (bool(provider) or len(rows) == 1))


@models.command()
@click.argument("name", required=False, shell_complete=shared.model_names)
@shared.flag("--clear", help="Let the keys that are set choose again.")
@click.pass_obj
def default(context: Context, name: str | None, clear: bool) -> None:
    """Show or set the model that new threads use."""
    from chatbot.models.choice import choose

    settings = context.settings
    if name or clear:
        chosen = None if clear else choose(settings, name).name
        with settings.models.changing() as saved:
            saved["default"] = chosen
        if origin := settings.origin("CHATBOT_MODEL"):
            context.screen.note(f"CHATBOT_MODEL in {origin} comes first, as long as it is set.")
    context.screen.out(choose(settings).name)


@models.command()
@click.argument("short", required=False)
@click.argument("name", required=False, shell_complete=shared.model_names)
@shared.flag("--remove", help="Remove the short name.")
@click.pass_obj
def alias(context: Context, short: str | None, name: str | None, remove: bool) -> None:
    """Give a model a short name, or list the short names."""
    from chatbot.models import services
    from chatbot.models.choice import aliases, choose
    from chatbot.terminal import listings

    settings, known = context.settings, aliases(context.settings)
    if not short:
        return listings.table(context.screen, list(known.items()), "There are no short names.")
    if remove and not known.pop(short, None):
        raise UsageError(f"There is no short name {short!r}.")
    if not remove:
        if not name or ":" in short or short.lower() in (*services.names(settings), "local"):
            raise UsageError(
                "Give a short name that is no provider's and has no colon, and a model."
            )
        known[short] = choose(settings, name).name
    with settings.models.changing() as saved:
        saved["aliases"] = known


@models.command()
@click.pass_obj
def stop(context: Context) -> None:
    """Unload the embedded model now, not after ten idle minutes."""
    from chatbot.models.embedded import resident

    stopped = [resident.stop(folder) for folder in context.settings.cache_folder.glob("running/*")]
    context.screen.note("The model is unloaded." if any(stopped) else "No model is loaded.")
