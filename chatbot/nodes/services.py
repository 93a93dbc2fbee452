"""What a stage is handed. Making it costs nothing: each part loads when it is first used."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AnyMessage
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver

from chatbot.events import report
from chatbot.models.choice import Choice
from chatbot.models.embeddings import Embedder
from chatbot.models.model import Model
from chatbot.settings import Options, Settings
from chatbot.storage.database import Database
from chatbot.storage.facts import Facts
from chatbot.storage.index import Index
from chatbot.storage.library import Library
from chatbot.storage.orders import Orders
from chatbot.storage.recall import Recall


@dataclass
class Services:
    settings: Settings
    options: Options
    choice: Choice
    # The user's documents, facts and past threads, and the shop's orders. By default, none.
    home: Database = field(default_factory=Database)
    shop: Database = field(default_factory=Database)
    thread_id: str = ""
    checkpointer: BaseCheckpointSaver[Any] | None = None
    # The user's own tools and MCP servers' tools. A slow server adds its tools late.
    own_tools: list[BaseTool] = field(default_factory=list)
    # The tools of the stage that was built, for /tools.
    stage_tools: list[BaseTool] = field(default_factory=list)
    # What the stage that was built can do with the time in which the user types.
    warm_up: Callable[[Any], Awaitable[None]] | None = None

    facts_in_prompt: list[str] = field(default_factory=list)
    # The messages that a summary has replaced in the state.
    summarised: Callable[[], list[AnyMessage]] = list

    def __post_init__(self) -> None:
        self.embedder = Embedder(self.settings, partial(report, "waiting"))
        self.index = self._index(self.home)
        self.library = Library(self.index, self.settings)
        self.facts = Facts(self.home)
        self.recall = Recall(self.index, self.thread_id)
        self.orders = Orders(self.shop)
        if self.choice.provider == "local":
            from chatbot.models.embedded.model import EmbeddedModel

            self.model: Model = EmbeddedModel(self.choice, self.settings, self.embedder)
        else:
            self.model = Model(self.choice, self.settings)
        self.model.budget = self.options.budget

    @property
    def tools(self) -> list[BaseTool]:
        return [] if self.options.no_tools else [*self.stage_tools, *self.own_tools]

    def library_of(self, sources: Sequence[str]) -> Library:
        """The user's library or, given sources, one of those alone that lasts for this run."""
        if not sources:
            return self.library
        return Library(self.scratch_index(), self.settings, sources)

    def scratch_index(self) -> Index:
        return self._index(Database())

    def _index(self, database: Database) -> Index:
        return Index(database, self.embedder, partial(report, "status"))
