"""The graph factories that `langgraph.json` names.

The server brings its own checkpointer. Its clients are not the host's user, so they get none of
that user's facts, threads or documents.
"""

from typing import Any

from chatbot.background import in_thread
from chatbot.engine.catalogue import STAGES
from chatbot.engine.resources import Resources
from chatbot.models.backend import Backend
from chatbot.models.chat_model import backend_for
from chatbot.models.choice import Choice, choose
from chatbot.options import Options
from chatbot.storage.database import Database
from chatbot.trust import trusted_settings

# The server asks for a graph with every request, and a model must be loaded only once.
_loaded: dict[Choice, tuple[Backend, Database]] = {}


def _build(stage: str) -> Any:
    settings = trusted_settings()
    choice = choose(settings)
    if choice not in _loaded:
        _loaded[choice] = backend_for(choice, settings), Database(settings.database_file)
    backend, shop = _loaded[choice]
    options = Options(no_save=True)
    return Resources(STAGES[stage], settings, options, backend, shared=shop).build().graph


async def chat() -> Any:
    return await in_thread(_build, "chat")


async def research() -> Any:
    return await in_thread(_build, "research")


async def support() -> Any:
    return await in_thread(_build, "support")
