"""What every command may need, each made when it is first asked for."""

import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

from chatbot.errors import UsageError

if TYPE_CHECKING:
    from chatbot.engine.session import Session
    from chatbot.models.chat_model import ChatModel
    from chatbot.options import Options
    from chatbot.settings import Settings
    from chatbot.storage.database import Database
    from chatbot.storage.index import Index
    from chatbot.storage.threads import Threads
    from chatbot.terminal.screen import Screen


class Context:
    def __init__(self) -> None:
        self._opened = ExitStack()
        self.bare = False  # no command was named

    @cached_property
    def screen(self) -> Screen:
        from chatbot.terminal.screen import Screen

        return Screen()

    @cached_property
    def settings(self) -> Settings:
        from chatbot.settings import Settings

        settings = Settings(self.screen.once)
        settings.export()
        self.screen.redact = settings.redact
        return settings

    @cached_property
    def home(self) -> Database:
        from chatbot.storage.database import Database

        database = Database(self.settings.database_file, self.settings.prompt_caches)
        return self._opened.enter_context(closing(database))

    @cached_property
    def index(self) -> Index:
        from chatbot.background import start_collecting
        from chatbot.events import listening
        from chatbot.models.embeddings import embedder_for
        from chatbot.storage.index import Index

        start_collecting()
        self._opened.enter_context(
            listening(lambda event: self.screen.step(getattr(event, "text", "")))
        )
        return Index(self.home, embedder_for(self.settings), self.screen.note)

    def threads(self, url: str | None = None) -> Threads:
        """The user's own threads, or those of a shop's PostgreSQL database."""
        from chatbot.storage.threads import Threads

        home = self.home
        if url is None:
            return Threads(home)
        self.settings.hide_password(url)
        if not url.startswith(("postgresql://", "postgres://")):
            raise UsageError("--database takes a postgresql:// URL.")
        try:
            from chatbot.storage.postgres import Postgres
        except ImportError as error:
            raise UsageError(
                "PostgreSQL needs an extra: run `uv sync --extra postgres`."
            ) from error
        return Threads(self._opened.enter_context(closing(Postgres(url))))

    def confirm_folder(self) -> None:
        """Before anything is sent: whether the working directory's `.env` counts."""
        from chatbot.text import printable
        from chatbot.trust import FolderFile

        def ask(question: str) -> bool:
            return click.confirm(printable(question), err=True)

        can_ask = sys.stdin.isatty() and sys.stderr.isatty()
        FolderFile(self.settings).confirm(self.home, ask if can_ask else None)
        self.settings.export()

    def session(self, options: Options, threads: Threads, **more: Any) -> Session:
        from chatbot.engine.session import Session
        from chatbot.terminal.approvals import Reviewer

        self.confirm_folder()
        self.screen.raw, approver = options.raw, Reviewer(self.screen).decide
        return Session(
            self.settings, self.home, threads, options, approver, self.screen.note, **more
        )

    def model(self, name: str | None) -> ChatModel:
        from chatbot.models.chat_model import ChatModel, backend_for
        from chatbot.models.choice import choose

        self.confirm_folder()
        return ChatModel(backend=backend_for(choose(self.settings, name), self.settings))

    def run[T](
        self, work: Callable[[], Coroutine[Any, Any, T]], session: Session | None = None
    ) -> T:
        """Run the asynchronous part of a command, and then release its session."""
        import asyncio
        import signal

        from chatbot.terminal.keyboard import cancelled_by, interruptible

        # psycopg cannot use Windows' default loop, which MCP's subprocesses need.
        postgres = sys.platform == "win32" and "psycopg" in sys.modules
        loop = asyncio.SelectorEventLoop() if postgres else asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)  # tasks that Ctrl-C has abandoned
        task = loop.create_task(interruptible(work()))
        endings = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")]
        # Under nohup a closed terminal is meant to go unnoticed.
        endings = [s for s in endings if signal.getsignal(s) != signal.SIG_IGN]
        with cancelled_by(endings, task) as received:
            try:
                return loop.run_until_complete(task)
            finally:
                if session:
                    loop.run_until_complete(session.close())
                if received:
                    raise SystemExit(128 + received[0])

    def close(self) -> None:
        if "screen" in vars(self):
            self.screen.close()
        self._opened.close()
