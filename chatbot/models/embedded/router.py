"""Chooses tools for a model that cannot call them itself.

A small model decides badly in free text and well in the odds of one token. So it is shown the tools
and a few examples, the next action is read from its odds, and a grammar shapes the arguments.
"""

import json
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from chatbot.background import in_thread
from chatbot.models.embedded.prompt import inert
from chatbot.models.embedded.resident import ROUTING_SLOT
from chatbot.models.embedded.server import Server
from chatbot.models.messages import notes, replies, said, this_turn, turn_start
from chatbot.models.traits import trait
from chatbot.text import fold, one_line, sentences, today

REPLY = "reply"
LONGEST_MESSAGE, LONGEST_LIST = 400, 3_000  # characters
MOST_CALLS = 4
# How much likelier a tool counts when it is known to have something on the message.
KNOWS_BONUS = 20
INTRODUCTION = f"""An assistant picks the right action for each message, in any language.

Actions:
{REPLY}: Answer directly: general knowledge, advice, writing, code, translation, small talk.
"""
# Each is shown only if its tools are on offer. A tool without one is chosen by its description.
EXAMPLES: list[tuple[str, list[tuple[str, dict[str, str]]]]] = [
    ("Who wrote Hamlet?", []),
    ("Hat Bayern gestern gewonnen?", [("search_web", {"query": "Bayern Spiel gestern"})]),
    ("Thanks, that helps!", []),
    ("when does my lease end", [("search_documents", {"query": "lease end"})]),
    (
        "I'm Ana. I have two cats.",
        [("remember_fact", {"fact": "I'm Ana"}), ("remember_fact", {"fact": "I have two cats"})],
    ),
    ("¿Cómo se dice adiós en italiano?", []),
    ("What's 12% of 1,250?", [("calculate", {"expression": "12% * 1250"})]),
    ("ok I'm off, good night", [("end_conversation", {})]),
    ("Stop, that is too long", []),
    ("Which book did you suggest last week?", [("search_threads", {"query": "book"})]),
    ("What does https://a.org/b say?", [("read_page", {"url": "https://a.org/b"})]),
    ("Why does curl https://a.org/c fail? Don't open it.", []),
    ("Forget that I smoke", [("forget_fact", {"fact": "I smoke"})]),
    ("How many days until 9 May?", [("calculate", {"expression": "YEAR-05-09 - today"})]),
    ("What is my name?", []),
]


class Option:
    """A tool as the router sees it."""

    def __init__(self, tool: Any) -> None:
        function = convert_to_openai_tool(tool)["function"]
        self.tool, self.name = tool, str(function["name"])
        self.purpose = next(iter(sentences(" ".join(function.get("description", "").split()))), "")
        self.schema = function.get("parameters", {}) | {"additionalProperties": False}
        properties, hidden = self.schema.get("properties", {}), trait(tool, "needs_context", ())
        self.schema["properties"] = {k: v for k, v in properties.items() if k not in hidden}

    def line(self, width: int) -> str:
        return (
            f"{self.name}({', '.join(self.schema['properties'])}): {one_line(self.purpose, width)}"
        )


class Router:
    def __init__(self, tools: Sequence[Any]) -> None:
        self.options = {option.name: option for option in map(Option, tools)}

    @cached_property
    def prefix(self) -> str:
        width = max(40, LONGEST_LIST // len(self.options) - 30)
        text = INTRODUCTION + "".join(f"{option.line(width)}\n" for option in self.options.values())
        for message, calls in EXAMPLES:
            if all(name in self.options for name, _ in calls):
                steps = "".join(_step(name, arguments) for name, arguments in calls)
                text += f"\nMessage: {message}\n{steps}Action: {REPLY}\n"
        return inert(text.replace("YEAR", str(date.today().year)))

    def prompt(self, messages: Sequence[BaseMessage]) -> str:
        """Up to the end of the user's message, after the exchange before it."""
        start = turn_start(messages)
        earlier = [m for m in messages[:start] if m.type in ("human", "ai") and m.text][-2:]
        lines = "".join(
            f"Earlier, {'they' if m.type == 'human' else 'it'} said: {one_line(said(m), 120)}\n"
            for m in earlier
        )
        text = " ".join(said(messages[start]).split())
        if len(text) > LONGEST_MESSAGE:
            text = f"{text[: LONGEST_MESSAGE // 2]} … {text[-LONGEST_MESSAGE // 2 :]}"
        return self.prefix + inert(f"\n{today()}\n\n{lines}Message: {text}")

    async def next_call(
        self, server: Server, messages: Sequence[BaseMessage], forced: Any = None
    ) -> ToolCall | str | None:
        """A call; a question to the user about a missing argument; or None, to answer now."""
        turn = this_turn(messages)
        made = [(c["name"], c["args"]) for reply in replies(turn) for c in reply.tool_calls]
        if len(made) >= MOST_CALLS and not forced:
            return None
        await server.begin_routing_with(self.prefix)
        prompt = self.prompt(messages) + "\n"
        for call, result in zip(
            made, (m for m in turn if isinstance(m, ToolMessage)), strict=False
        ):
            # A later call may need a short result. What a search finds is for the answer alone.
            needed = "sources" not in notes(result) and not notes(result).get("quiet")
            prompt += inert(_step(*call) + (f"Result: {one_line(result.text, 160)}\n" * needed))
        weights = dict.fromkeys([forced] if forced in self.options else self.options, 1.0)
        for name in weights if not made else ():
            knows = trait(self.options[name].tool, "knows")
            if knows and await in_thread(knows, said(turn[0])[:LONGEST_MESSAGE]):
                weights[name] = KNOWS_BONUS
        name = await _choose(server, f"{prompt}Action:", weights | ({} if forced else {REPLY: 1.0}))
        if name == REPLY:
            return None
        option = self.options[name]
        arguments = await _arguments(server, f"{prompt}Action: {name}", option.schema)
        if arguments is None or (name, arguments) in made:
            return None
        typed = fold(" ".join(said(m) for m in messages if isinstance(m, HumanMessage)))
        for argument, question in trait(option.tool, "quoted", {}).items():
            value = fold(str(arguments.get(argument) or "")).removesuffix(".0")
            if not value or value.replace(",", "") not in typed.replace(",", ""):
                if question:
                    return str(question)
                arguments.pop(argument, None)
        return ToolCall(name=name, args=arguments, id=None)


def _step(name: str, arguments: dict[str, Any]) -> str:
    return f"Action: {name} {json.dumps(arguments, ensure_ascii=False)}\n"


async def _choose(server: Server, prompt: str, weights: dict[str, float]) -> str:
    """The likeliest name. Where several begin alike, the next token's odds tell them apart."""
    rests = {name: f" {name} " for name in weights}
    while len(rests) > 1:
        best, token = 0.0, ""
        for candidate, chance in (await server.odds(prompt, ROUTING_SLOT)).items():
            names = [name for name, rest in rests.items() if rest.startswith(candidate)]
            score = chance * max((weights[name] for name in names), default=0)
            if candidate.strip() and score > best:
                best, token = score, candidate
        if not token:
            return REPLY if REPLY in rests else min(rests, key=len)
        prompt += token
        rests = {name: rest[len(token) :] for name, rest in rests.items() if rest.startswith(token)}
    return next(iter(rests))


async def _arguments(server: Server, prompt: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    if not schema["properties"]:
        return {}
    written = await server.post(
        "/completion",
        prompt=f"{prompt} ",
        json_schema=schema,
        n_predict=200,
        temperature=0,
        id_slot=ROUTING_SLOT,
    )
    try:
        return dict(json.loads(written["content"]))
    except ValueError:  # cut off
        return None
