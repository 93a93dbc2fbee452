"""Part 3: retrieval. Before each answer, a node looks the question up in the user's documents.

The passages go with that one request and not into `messages`, so the history stays small.
"""

from typing import Annotated, Any, Literal

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.retrievers import BaseRetriever
from langgraph.channels import UntrackedValue
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Checkpointer, interrupt

from chatbot.models.messages import standalone_question, with_passages

SYSTEM = """You answer questions from the passages of the user's documents that come with them. \
Be brief, and name the file and the page or heading that you used. If they lack the answer, say \
so, and do not guess."""


class State(MessagesState):
    iteration: int
    # Untracked, so no checkpoint holds a document's text. None if nothing was looked up.
    passages: Annotated[list[Document] | None, UntrackedValue]


async def listen(state: State) -> dict[str, Any]:
    waiting = state["messages"] and isinstance(state["messages"][-1], HumanMessage)
    query = [] if waiting else [HumanMessage(interrupt({"kind": "message"}))]
    return {"messages": query, "iteration": state.get("iteration", 0) + 1}


def build(
    model: BaseChatModel,
    retriever: BaseRetriever,
    checkpointer: Checkpointer,
    system: str = SYSTEM,
    limit: int = 0,
) -> Any:
    async def retrieve(state: State) -> dict[str, Any]:
        query = standalone_question(state["messages"])  # "and the second one?" needs its context
        return {"passages": await retriever.ainvoke(query) if query else None}

    async def ask_llm(state: State) -> dict[str, Any]:
        *earlier, question = state["messages"]
        passages = state["passages"]
        asked = question if passages is None else with_passages(question, passages)
        reply = await model.ainvoke([SystemMessage(system), *earlier, asked])
        sources = [passage.metadata["source"] for passage in passages or []]
        reply.response_metadata.setdefault("sources", sources)  # shown under the answer
        return {"messages": [reply]}

    async def next_turn(state: State) -> Literal["listen", "__end__"]:
        return "__end__" if 0 < limit <= state["iteration"] else "listen"

    graph = StateGraph(State)
    graph.add_sequence([listen, retrieve, ask_llm])
    graph.add_edge(START, "listen")
    graph.add_conditional_edges("ask_llm", next_turn)
    return graph.compile(checkpointer)
