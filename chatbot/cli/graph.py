"""`chatbot graph`."""

from importlib import import_module
from pathlib import Path

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.errors import UsageError

FORMATS = click.Choice(["text", "mermaid"])


@click.command()
@click.argument("stage")
@click.option("--format", "form", type=FORMATS, default="text", help="What to print.")
@shared.output("Write FILE.png or FILE.mmd.")
@click.pass_obj
def graph(context: Context, stage: str, form: str, output: str | None) -> None:
    """Draw a stage's graph; also research:quick or patterns:NAME."""
    from chatbot.engine.catalogue import STAGES
    from chatbot.stages.patterns import PATTERNS

    names = [*STAGES, *(f"patterns:{name}" for name in PATTERNS)]
    if stage not in names:
        raise UsageError(f"There is no stage {stage!r}. Choose from {', '.join(names)}.")
    suffix = Path(output or "").suffix.lower()
    if output and suffix not in (".png", ".mmd"):
        raise UsageError("The file's name must end in .png or .mmd.")
    from chatbot.engine.resources import Resources
    from chatbot.models.backend import Backend
    from chatbot.models.choice import Choice
    from chatbot.options import Options
    from chatbot.terminal import listings
    from chatbot.terminal.diagram import Diagram

    if stage in STAGES:
        unused = Backend(Choice("none", "none"), context.settings)
        built = Resources(STAGES[stage], context.settings, Options(), unused).build().graph
    else:
        built = import_module(f"chatbot.stages.{stage.replace(':', '.')}").build()
    diagram = Diagram(built)
    if not output:
        context.screen.out(diagram.mermaid.rstrip() if form == "mermaid" else diagram.text())
    elif suffix == ".mmd":
        listings.save(context.screen, Path(output), diagram.mermaid.rstrip(), overwrite=True)
    else:
        diagram.png(Path(output))
        context.screen.note(f"Saved {output}.")
