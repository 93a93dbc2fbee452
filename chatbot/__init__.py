"""A terminal chatbot on LangGraph that grows stage by stage. Start reading in `stages/`.

The Python API is in `api.py`, which is imported when one of its names is first used.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` for it would slow every start
if TYPE_CHECKING:
    from chatbot.api import Chat, ChatbotError, Paused, Turn, load_embeddings, load_model

__all__ = ["Chat", "ChatbotError", "Paused", "Turn", "load_embeddings", "load_model"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'chatbot' has no attribute {name!r}")
    return getattr(import_module("chatbot.api"), name)
