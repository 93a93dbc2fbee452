"""Commands about the installation: `doctor` and `trust`."""

import click

from chatbot.cli import options as shared
from chatbot.cli.context import Context
from chatbot.errors import ChatbotError


@click.command()
@shared.model
@click.pass_obj
def doctor(context: Context, model: str | None) -> int:
    """Show the settings in force; check model, search and database."""
    from chatbot.settings import NAMES
    from chatbot.terminal import listings
    from chatbot.tools.calculate import calculate
    from chatbot.tools.engines import Engine

    context.confirm_folder()
    settings, screen = context.settings, context.screen
    rows = []
    for name in NAMES:
        if value := settings.get(name):
            shown = "****" if name.endswith("_KEY") else settings.redact(value)
            rows.append((name, shown, f"from {settings.origin(name)}"))
        else:
            rows.append((name, "not set", ""))
    listings.table(screen, rows, "")
    screen.out(
        f"\nsettings: {settings.config_folder / '.env'}\nmodel files: {settings.cache_folder}\n"
    )

    async def check_model() -> str:
        chat_model = context.model(model)
        choice = chat_model.backend.choice
        if not choice.is_downloaded(settings):
            return f"{choice.name} will be downloaded with the first message"
        await chat_model.bind_tools([calculate]).ainvoke("Reply with the word OK.")
        without = ", but cannot call tools" if "tools" in chat_model.backend.habits else ""
        return f"{choice.name} on {choice.place} answers{without}"

    async def check_search() -> str:
        engine = Engine(settings)
        return f"{engine.name} gives {len(await engine.search('LangGraph'))} results"

    async def check_database() -> str:
        if (verdict := context.home.value("PRAGMA quick_check")) != "ok":
            raise ChatbotError(f"{context.home.name} is damaged: {verdict}")
        return context.home.name

    async def check_all() -> int:
        failed = False
        checks = {"database": check_database, "model": check_model, "search": check_search}
        for name, check in checks.items():
            try:
                with screen.busy(f"checking the {name}"):
                    screen.out(f"ok      {name}: {await check()}")
            except ChatbotError as error:
                screen.out(f"FAILED  {name}: {error}")
                failed = True
        return int(failed)

    return context.run(check_all)


@click.command()
@shared.flag("--ignore", help="Go on without the file instead.")
@click.pass_obj
def trust(context: Context, ignore: bool) -> None:
    """Allow the working directory's .env as it now stands."""
    from chatbot.trust import FolderFile

    file = FolderFile(context.settings)
    if not file.values:
        raise ChatbotError(context.settings.folder_problem or f"{file.path} has no settings.")
    file.decide(allowed=not ignore)
    context.screen.note(f"{file.describe()}. It is {'ignored' if ignore else 'used'} from now on.")
