"""Part 2: tools. A model cannot act, but it can reply "call this function with these arguments".

The graph runs the call and asks the model again. Searching and reading a page are tools
(`tools/web.py`), and so is leaving: the model, not a list of exit words, sees that you are done.
"""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Checkpointer, Send, interrupt

from chatbot.tools.calls import traits
from chatbot.tools.toolbox import Toolbox, has_run, is_answered


@traits(status="ending the conversation", confirm=False, quiet=True)
@tool  # the model is shown the function's name, its docstring and its arguments
async def end_conversation() -> str:
    """The user takes their leave with any kind of farewell. Say goodbye in the same reply.
    Not for thanks alone, nor when they only mention or ask about goodbyes."""
    return "The conversation ends after your reply. Say a short goodbye."


class State(MessagesState):
    iteration: int  # the number of this turn


async def listen(state: State) -> dict[str, Any]:
    waiting = state["messages"] and isinstance(state["messages"][-1], HumanMessage)
    query = [] if waiting else [HumanMessage(interrupt({"kind": "message"}))]
    return {"messages": query, "iteration": state.get("iteration", 0) + 1}


def build(
    model: BaseChatModel, toolbox: Toolbox, checkpointer: Checkpointer, system: str, limit: int = 0
) -> Any:
    model_with_tools = model.bind_tools(toolbox.tools)

    async def ask_llm(state: State) -> dict[str, Any]:
        if is_answered(state["messages"]):  # it said goodbye together with the call
            return {}
        reply = await model_with_tools.ainvoke([SystemMessage(system), *state["messages"]])
        return {"messages": [reply]}

    async def next_step(state: State) -> list[Send] | str:
        if calls := toolbox.send_calls(state["messages"]):  # one `Send` for each call
            return calls
        leaving = has_run("end_conversation", state["messages"])
        return END if leaving or 0 < limit <= state["iteration"] else "listen"

    graph = StateGraph(State)
    graph.add_node(listen)
    graph.add_node(ask_llm)
    graph.add_node(toolbox.run_tool)
    graph.add_edge(START, "listen")
    graph.add_edge("listen", "ask_llm")
    graph.add_conditional_edges("ask_llm", next_step, ["run_tool", "listen", END])
    graph.add_edge("run_tool", "ask_llm")
    return graph.compile(checkpointer)
