"""The graph factories that `langgraph.json` names.

The server brings its own checkpointer. Its clients are not the host's user, so they get none of
that user's facts, threads or documents.
"""

from chatbot.background import in_thread
from chatbot.models.choice import choose
from chatbot.nodes.services import Services
from chatbot.settings import Options, Settings
from chatbot.stages import STAGES, Graph
from chatbot.storage.database import Database
from chatbot.trust import FolderFile

# The server asks for a graph with every request, and the embedded model must be loaded only once.
_loaded: dict[object, Services] = {}


def _build(stage: str) -> Graph:
    settings = Settings()
    FolderFile(settings).confirm(Database(settings.database_file))
    settings.export()
    choice = choose(settings)
    if choice not in _loaded:
        shop = Database(settings.database_file)
        _loaded[choice] = Services(settings, Options(), choice, shop=shop)
    first = _loaded[choice]
    services = Services(settings, Options(no_save=True), choice, shop=first.shop)
    services.embedder, services.model = first.embedder, first.model.for_another_run()
    return STAGES[stage].build(services)


async def chat() -> Graph:
    return await in_thread(_build, "chat")


async def research() -> Graph:
    return await in_thread(_build, "research")


async def support() -> Graph:
    return await in_thread(_build, "support")
