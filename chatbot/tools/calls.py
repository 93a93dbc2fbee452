"""What every tool may rely on: its traits, the call it serves, and asking a human."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.types import interrupt

from chatbot.errors import ChatbotError


class Traits(TypedDict, total=False):
    status: str  # the line shown for a call, with {argument} fields
    confirm: bool  # always or never pause first, whatever --confirm-tools says
    quiet: bool  # the model need not read the result before it answers
    transient: bool  # the result is private or may go stale: it lasts for one turn
    # For a model that cannot call tools itself; see models/embedded/router.py.
    verbatim: bool  # its result is a whole answer
    fits: Callable[[str], float]  # how many times likelier a message makes it
    on_a_guess: bool  # it is also tried for messages that general knowledge would answer
    example_calls: dict[str, dict[str, Any]]  # messages, and the arguments that they call for
    takes_words: bool  # its one argument is words of the message, and needs no working out
    quoted: dict[str, str]  # arguments that must be the user's words, and what to ask otherwise
    needs_context: tuple[str, ...]  # arguments that such a model is not asked for


def traits(**described: Unpack[Traits]) -> Callable[[BaseTool], BaseTool]:
    def describe(tool: BaseTool) -> BaseTool:
        tool.metadata = {**(tool.metadata or {}), **described}
        return tool

    return describe


@dataclass(frozen=True)
class Call:
    """What code, not the model, knows about a call."""

    key: str  # the same each time this call runs, and for no other
    said: str  # the user's own words in this turn

    @staticmethod
    def of(config: RunnableConfig) -> Call:
        call: Call = config["configurable"]["call"]
        return call


class Declined(ChatbotError):
    """A human said no."""


def decide(
    action: str,
    details: dict[str, Any],
    *,
    routine: bool = False,
    each_time: bool = False,
    replaces: bool = False,
) -> tuple[bool, str]:
    """Pause the graph for a human. Only a `routine` action may be approved in advance, and one
    that is asked `each_time` only by `--yes`.

    A request that `replaces` another could be mistaken for it, so it is approved only by its id.
    """
    request = {"kind": "approval", "action": action, "routine": routine, "details": details}
    if each_time:
        request["each_time"] = True
    if replaces:
        request["replaces"] = True
        # LangGraph keeps an answer that named no id, and would give it to this request as well.
        # It has no public way to discard one.
        get_config()["configurable"]["__pregel_scratchpad"].get_null_resume(True)
    answer = interrupt(request)
    answer = answer if isinstance(answer, dict) else {}
    return answer.get("approved") is True, str(answer.get("reason") or "")


def require_approval(action: str, details: dict[str, Any], **kind: bool) -> None:
    approved, reason = decide(action, details, **kind)
    if not approved:
        raise Declined(f"Declined: {reason}" if reason else "Declined.")
