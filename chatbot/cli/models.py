"""`chatbot models`."""

import click

from chatbot.cli.context import Context


@click.group()
def models() -> None:
    """The embedded model's process."""


@models.command()
@click.pass_obj
def stop(context: Context) -> None:
    """Unload the embedded model now, not after ten idle minutes."""
    from chatbot.models.embedded import resident

    stopped = [resident.stop(folder) for folder in context.settings.cache_folder.glob("running/*")]
    context.screen.note("The model is unloaded." if any(stopped) else "No model is loaded.")
