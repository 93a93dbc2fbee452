"""Part 3: memory that outlasts the program. Three things in one SQLite file keep it:

- The checkpointer holds this graph's state under a `thread_id`: from turn to turn, and after the
  program ends only while a tool call waits for approval.
- A table of messages, which the engine writes, holds each thread's whole transcript and summary.
  When a thread is opened, the state is rebuilt from that table.
- A table of facts belongs to no thread. A tool fills it, and `ask_llm` reads it every time.
"""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Checkpointer, Send, interrupt

from chatbot.models.chat_model import ChatModel
from chatbot.models.messages import system_message
from chatbot.models.summaries import outgrown, summarise
from chatbot.storage.facts import Fact
from chatbot.tools.toolbox import Toolbox, has_run, is_answered


class State(MessagesState):
    iteration: int
    summary: str  # stands for the turns that have left `messages`


async def listen(state: State) -> dict[str, Any]:
    waiting = state["messages"] and isinstance(state["messages"][-1], HumanMessage)
    query = [] if waiting else [HumanMessage(interrupt({"kind": "message"}))]
    return {"messages": query, "iteration": state.get("iteration", 0) + 1}


def build(
    model: ChatModel,
    toolbox: Toolbox,
    checkpointer: Checkpointer,
    system: str,
    facts: Callable[[], Sequence[Fact]] = list,
    limit: int = 0,
) -> Any:
    async def compact(state: State) -> dict[str, Any]:
        """Keeps the state small: the reducer deletes the message that a RemoveMessage names."""
        old = await outgrown(model, state["messages"])
        summary = await summarise(model, old, state.get("summary", ""))
        if summary is None:
            return {}
        return {"summary": summary, "messages": [RemoveMessage(str(m.id)) for m in old]}

    async def ask_llm(state: State) -> dict[str, Any]:
        if is_answered(state["messages"]):
            return {}
        first = system_message(system, facts(), state.get("summary", ""))
        reply = await model.bind_tools(toolbox.tools).ainvoke([first, *state["messages"]])
        return {"messages": [reply]}

    async def next_step(state: State) -> list[Send] | str:
        if calls := toolbox.send_calls(state["messages"]):
            return calls
        leaving = has_run("end_conversation", state["messages"])
        return END if leaving or 0 < limit <= state["iteration"] else "listen"

    graph = StateGraph(State)
    graph.add_sequence([listen, compact, ask_llm])
    graph.add_node(toolbox.run_tool)
    graph.add_edge(START, "listen")
    graph.add_conditional_edges("ask_llm", next_step, ["run_tool", "listen", END])
    graph.add_edge("run_tool", "ask_llm")
    return graph.compile(checkpointer)
