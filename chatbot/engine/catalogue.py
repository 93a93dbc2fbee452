"""Every graph that can be run, and how its threads are kept. This list imports none of them."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Stage:
    builder: str  # module:function, from `Resources` to a `Program`
    command: str  # the subcommand that goes on with its threads
    family: str = ""  # stages of one family go on with each other's threads
    saves: bool = False
    durable: bool = False  # checkpoint after every step, not only when a run stops
    workflow: bool = False  # a thread is one long run, not a conversation
    recalled: bool = True  # other threads' models may search its threads
    uses_model: bool = True
    budget: int | None = None  # tokens, unless --budget says otherwise


_LESSON, _SHOP = "chatbot.programs:", "chatbot.support.graph:"
_RESEARCH = Stage("", "research", "research", True, durable=True, workflow=True, budget=400_000)
_SUPPORT = Stage(_SHOP + "build", "support", saves=True, durable=True, recalled=False)
STAGES = {
    "gcd": Stage(_LESSON + "gcd", "gcd"),
    "basic": Stage(_LESSON + "basic", "basic"),
    "history": Stage(_LESSON + "history", "history"),
    "search": Stage(_LESSON + "search", "search"),
    "rag": Stage(_LESSON + "rag", "rag"),
    "memory": Stage(_LESSON + "memory", "memory", "chat", saves=True),
    "research": replace(_RESEARCH, builder=_LESSON + "research"),
    "research:quick": replace(_RESEARCH, builder=_LESSON + "quick_research"),
    "chat": Stage("chatbot.assistant.graph:build", "chat", "chat", saves=True),
    "support": _SUPPORT,
    "support:refund": replace(
        _SUPPORT, builder=_SHOP + "build_refund", command="approvals", uses_model=False
    ),
}


def related(name: str) -> list[str]:
    """The stages whose threads one command can go on with."""
    if not (family := STAGES[name].family):
        return [name]
    return [other for other, stage in STAGES.items() if stage.family == family]
