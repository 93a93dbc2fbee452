"""The Python API: docs/python.md."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from typing import Any, Self

from langchain_core.embeddings import Embeddings
from langchain_core.tools import BaseTool

from chatbot.background import finish, in_thread, iterate
from chatbot.engine.approvals import Decision
from chatbot.engine.event_stream import EventStream
from chatbot.engine.run import Turn
from chatbot.engine.session import Session
from chatbot.errors import ChatbotError, Paused, UsageError
from chatbot.events import Event
from chatbot.models.chat_model import ChatModel, backend_for
from chatbot.models.choice import Choice, choose
from chatbot.models.embeddings import embedder_for
from chatbot.options import Options
from chatbot.readers.attachments import user_message
from chatbot.readers.gathering import gather
from chatbot.settings import Settings
from chatbot.storage.database import Database
from chatbot.storage.threads import Threads
from chatbot.trust import trusted_settings

__all__ = ["Chat", "ChatbotError", "Paused", "Turn", "load_embeddings", "load_model"]
Files = Sequence[str | os.PathLike[str]]


def load_model(name: str | None = None, *, budget: int | None = None) -> ChatModel:
    """A LangChain chat model, by any name that `-m` takes. With none, the one that `chat` uses."""
    settings = trusted_settings()
    choice = choose(settings, name)
    _announce_download(choice, settings)
    return ChatModel(backend=backend_for(choice, settings), budget=budget, one_loop=False)


def load_embeddings() -> Embeddings:
    """The library's embedding model, which runs on this computer, for LangChain's vector stores."""
    embedder = embedder_for(Settings())

    class LocalEmbeddings(Embeddings):
        def embed_documents(self, texts: list[str]) -> list[list[float]]:
            return list(embedder.embed(texts).tolist())

        def embed_query(self, text: str) -> list[float]:
            return self.embed_documents([text])[0]

    return LocalEmbeddings()


class Chat:
    """A thread of `chatbot chat`, with the same facts and documents. Close it, or use `with`."""

    def __init__(
        self,
        thread: str | None = None,
        *,
        model: str | None = None,
        system: str | None = None,
        tools: Sequence[BaseTool] = (),
        web: bool = True,
        save: bool = True,
        approve: Callable[[str, dict[str, Any]], bool] | None = None,
    ) -> None:
        async def approver(request: dict[str, Any]) -> Decision | None:
            if approve is None:
                return None
            answer = await in_thread(approve, request["action"], request["details"])
            return {"approved": answer is True}

        settings = trusted_settings()
        home = Database(settings.database_file, settings.prompt_caches)
        threads = Threads(home if save else Database())
        options = Options(model=model, system=system, no_web=not web, no_save=not save)
        self._session = Session(settings, home, threads, options, approver, _note, more_tools=tools)
        self._session.open("chat", thread)
        _announce_download(self._session.choice, settings)

    @property
    def thread(self) -> str:
        return self._session.thread.name

    def send(self, text: str, files: Files = ()) -> Turn:
        return finish(self._send(text, files))

    def stream(self, text: str, files: Files = ()) -> Iterator[Event | Turn]:
        """The turn's events as they happen, and last the `Turn` that `send` would return."""

        async def events_and_turn() -> AsyncIterator[Event | Turn]:
            sending = EventStream(self._send(text, files))
            async with aclosing(sending.events()) as events:
                async for event in events:
                    yield event
            yield sending.result

        return iterate(events_and_turn())

    def close(self) -> None:
        finish(self._session.close())
        self._session.home.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _send(self, text: str, files: Files) -> Turn:
        if not (text.strip() or files):
            raise UsageError("The message is empty.")
        attachments = []
        for file in files:
            attachments += await gather(os.fspath(file), self._session.settings)
        run = await self._session.run()
        return await run.send(user_message(text, attachments))


def _note(text: str) -> None:
    print(text, file=sys.stderr)


def _announce_download(choice: Choice, settings: Settings) -> None:
    if not choice.is_downloaded(settings):
        _note(choice.download_notice)
