"""One file a stage, each with a `build(services)`. This list loads none of them."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

    from chatbot.nodes.services import Services

Graph: TypeAlias = "CompiledStateGraph[Any, Any, Any, Any]"


@dataclass(frozen=True)
class Stage:
    module: str
    command: str  # the subcommand that goes on with its threads
    saves: bool = False
    durable: bool = False  # checkpoint after every step, not only when a run stops

    def build(self, services: "Services") -> Graph:
        graph: Graph = import_module(f"{__name__}.{self.module}").build(services)
        return graph


STAGES = {
    "gcd": Stage("gcd", "gcd"),
    "basic": Stage("basic", "basic"),
    "history": Stage("history", "history"),
    "search": Stage("search", "search"),
    "rag": Stage("rag", "rag"),
    "memory": Stage("memory", "memory", saves=True),
    "research": Stage("research.deep", "research", saves=True, durable=True),
    "research:quick": Stage("research.quick", "research", saves=True, durable=True),
    "chat": Stage("chat", "chat", saves=True),
    "support": Stage("support", "support", saves=True, durable=True),
    "support:refund": Stage("refund", "approvals", saves=True, durable=True),
}
