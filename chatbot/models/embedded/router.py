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

ACTION, REPLY = "\nAction:", "reply"
LONGEST_MESSAGE, LONGEST_LIST = 400, 3_000  # characters
MOST_CALLS = 4
# How much likelier a tool counts if it has something on the message, or can do no harm.
KNOWS_BONUS, HARMLESS_BONUS = 20, 2
INTRODUCTION = f"""An assistant picks the right action for each message, in any language.

Actions:
{REPLY}: Answer directly: lasting knowledge, advice, writing, code, translation, greetings.
"""
# Each is shown only if its tools are on offer. A tool without one is chosen by its description.
EXAMPLES: list[tuple[str, ...]] = [
    ("Who wrote Hamlet?",),
    ("Hat Bayern gestern gewonnen?", 'search_web {"query": "Bayern Spiel gestern"}'),
    ("Thanks, that helps!",),
    ("what time is my train on Friday", 'search_documents {"query": "train Friday time"}'),
    (
        "I'm Ana. I have two cats.",
        'remember_fact {"fact": "I\'m Ana"}',
        'remember_fact {"fact": "I have two cats"}',
    ),
    ("¿Cómo se dice adiós en italiano?",),
    ("What's 1,250 plus 12% tax?", 'calculate {"expression": "1250 * 1.12"}'),
    ("ok I'm off, take care", "end_conversation {}"),
    ("stop it",),
    ("我们之前说的那本书叫什么？", 'search_threads {"query": "书"}'),
    ("Résume https://a.org/b", 'read_page {"url": "https://a.org/b"}'),
    ("why is x[1:4] * 2 wrong in my script",),
    ("Olvida que fumo", 'forget_fact {"fact": "fumo"}'),
    ("Why does curl https://a.org/c fail? Don't open it.",),
    ("我先走了，下次聊", "end_conversation {}"),
    ("Ich bin allergisch", 'remember_fact {"fact": "Ich bin allergisch"}'),
    ("明天东京会下雨吗", 'search_web {"query": "东京 明天 天气"}'),
    ("¿Cuántos días faltan para el 9 de mayo?", 'calculate {"expression": "YEAR-05-09 - today"}'),
    ("change to plural, in capitals: the child runs",),
    ("Wer ist bei uns für den Umzug zuständig?", 'search_documents {"query": "Umzug zuständig"}'),
    ("cancel what you are doing",),
    ("summary please: https://c.net/d", 'read_page {"url": "https://c.net/d"}'),
    ("Welcher Wochentag war der 3. Mai 1990?", 'calculate {"expression": "1990-05-03"}'),
    ("What is my name?",),
    ("Lovely talking to you", "end_conversation {}"),
    ("how do I list hidden files",),
    ("Who leads the race right now?", 'search_web {"query": "race leader live"}'),
]


def is_harmless(tool: Any) -> bool:
    return trait(tool, "confirm") is False


class Option:
    """A tool as the router sees it."""

    def __init__(self, tool: Any) -> None:
        function = convert_to_openai_tool(tool)["function"]
        self.tool, self.name = tool, str(function["name"])
        self.purpose = next(iter(sentences(" ".join(function.get("description", "").split()))), "")
        self.schema = function.get("parameters", {}) | {"additionalProperties": False}
        properties, hidden = self.schema.get("properties", {}), trait(tool, "needs_context", ())
        self.schema["properties"] = {k: v for k, v in properties.items() if k not in hidden}

    def weight(self, message: str) -> float:
        if (knows := trait(self.tool, "knows")) and knows(message[:LONGEST_MESSAGE]):
            return KNOWS_BONUS
        return HARMLESS_BONUS if is_harmless(self.tool) else 1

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
        for message, *calls in EXAMPLES:
            if all(call.split()[0] in self.options for call in calls):
                text += f"\nMessage: {message}{ACTION} {'; '.join(calls) or REPLY}\n"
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
        return self.prefix + inert(f"\n{lines}Message: {text}")

    async def choose(
        self,
        server: Server,
        messages: Sequence[BaseMessage],
        steps: str = ACTION,
        allowed: Sequence[str] = (),
    ) -> str:
        """A tool's name, or `REPLY`."""
        message = said(this_turn(messages)[0])
        weights = {
            name: 1 if name == REPLY else await in_thread(self.options[name].weight, message)
            for name in allowed or [*self.options, REPLY]
        }
        return await _likeliest(server, self.prompt(messages) + steps, weights)

    async def next_call(
        self, server: Server, messages: Sequence[BaseMessage], forced: Any = None
    ) -> ToolCall | str | None:
        """A call; a question to the user about a missing argument; or None, to answer now."""
        turn = this_turn(messages)
        results = {m.tool_call_id: m for m in turn if isinstance(m, ToolMessage)}
        calls = [call for reply in replies(turn) for call in reply.tool_calls]
        if len(calls) >= MOST_CALLS and not forced:
            return None
        await server.begin_routing_with(self.prefix)
        failed = [call["name"] for call in calls if results[str(call["id"])].status == "error"]
        made = [call for call in calls if call["name"] not in failed]
        asked, steps = self.prompt(messages), ACTION
        for call in made:
            steps += inert(f" {call['name']} {json.dumps(call['args'], ensure_ascii=False)}")
            if call is made[-1] and not (forced or await _goes_on(server, asked + steps)):
                return None
            # A later call may need a short result. What a search finds is for the answer alone.
            result = results[str(call["id"])]
            needed = "sources" not in notes(result) and not notes(result).get("quiet")
            steps += inert(f" gave {one_line(result.text, 160)};" if needed else ";")
        allowed = [*self.options, REPLY] if not forced else list(self.options)
        allowed = [forced] if forced in allowed else [n for n in allowed if n not in failed]
        name = await self.choose(server, messages, steps, allowed)
        if name == REPLY:
            return None
        option = self.options[name]
        arguments = await _arguments(server, f"{asked} ({today()}){steps} {name}", option.schema)
        if arguments is None or (name, arguments) in [(c["name"], c["args"]) for c in made]:
            return None
        typed = fold(" ".join(said(m) for m in messages if isinstance(m, HumanMessage)))
        for argument, question in trait(option.tool, "quoted", {}).items():
            value = fold(str(arguments.get(argument) or "")).removesuffix(".0")
            if not value or value.replace(",", "") not in typed.replace(",", ""):
                if question:
                    return str(question)
                arguments.pop(argument, None)
        return ToolCall(name=name, args=arguments, id=None)


async def _goes_on(server: Server, prompt: str) -> bool:
    """Whether another call follows. One token may hold a call's closing marks and what follows."""
    odds = await server.odds(prompt.rstrip('"{}'), ROUTING_SLOT)
    more, done = (sum(odds[token] for token in odds if mark in token) for mark in ";\n")
    return more > done


async def _likeliest(server: Server, prompt: str, weights: dict[str, float]) -> str:
    """The likeliest name. Where several begin alike, the next token's odds tell them apart."""
    chances = {"": 1.0}  # of each beginning of a name

    def names(beginning: str) -> list[str]:
        return [name for name in weights if f" {name} ".startswith(beginning)]

    while chances:
        best = max(chances, key=lambda text: chances[text] * max(weights[n] for n in names(text)))
        if len(names(best)) == 1:
            return names(best)[0]
        chance = chances.pop(best)
        for token, next_chance in (await server.odds(prompt + best, ROUTING_SLOT)).items():
            if (best + token).strip() and token and names(best + token):
                chances[best + token] = chance * next_chance
    return REPLY if REPLY in weights else next(iter(weights))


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
