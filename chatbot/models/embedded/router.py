"""Chooses tools for a model that cannot call them itself.

A small model decides badly in free text and well in the odds of one token. So it is shown the tools
and a few examples, and the next action is read from its odds. Then it writes the arguments.
"""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from chatbot.background import in_thread
from chatbot.models.embedded.prompt import inert, user_statements
from chatbot.models.embedded.resident import ANSWER_SLOT, ROUTING_SLOT
from chatbot.models.embedded.server import Server
from chatbot.models.messages import notes, replies, said, this_turn, turn_start
from chatbot.models.traits import trait
from chatbot.storage.picking import nearest
from chatbot.text import fold, one_line, sentences

ACTION, REPLY = "\nAction:", "reply"
LONGEST_MESSAGE, LONGEST_DESCRIPTION, LONGEST_LIST = 400, 600, 3_000  # characters
MOST_CALLS = 4
KNOWN = 0.6  # the share of a message's words from which something told before is shown with it
HARMLESS_BONUS = 2  # how much likelier a tool counts if it can do no harm unasked
INTRODUCTION = f"""An assistant picks the right action for each message, in any language.

Actions:
{REPLY}: Answer directly: lasting knowledge, advice, writing, code, translation, greetings.
"""
ARGUMENTS = """\
Tool {tool}: {what}

{done}Write the tool's arguments for my message above, as JSON."""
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
    ("¿Cuántos días faltan para el 9 de mayo?", 'calculate {"expression": "9 May - today"}'),
    ("change to plural, in capitals: the child runs",),
    (  # notes may be in another language than the question
        "Wer ist bei uns für den Umzug zuständig?",
        'search_documents {"query": "Umzug zuständig"}',
        'search_documents {"query": "in charge of the move"}',
    ),
    ("cancel what you are doing",),
    ("summary please: https://c.net/d", 'read_page {"url": "https://c.net/d"}'),
    ("Welcher Wochentag war der 3. Mai 1990?", 'calculate {"expression": "1990-05-03"}'),
    ("Where do I work?\nKnown: I work at the harbour",),
    ("Going by my files, which port does it use?", 'search_documents {"query": "port"}'),
    ("Lovely talking to you", "end_conversation {}"),
    ("how do I list hidden files",),
    ("My son plays the cello.", 'remember_fact {"fact": "My son plays the cello"}'),
    ("Who leads the race right now?", 'search_web {"query": "race leader live"}'),
]


def is_harmless(tool: Any) -> bool:
    return trait(tool, "confirm") is False


class Option:
    """A tool as the router sees it."""

    def __init__(self, tool: Any) -> None:
        function = convert_to_openai_tool(tool)["function"]
        self.tool, self.name = tool, str(function["name"])
        self.description = one_line(function.get("description", ""), LONGEST_DESCRIPTION)
        self.purpose = next(iter(sentences(self.description)), "")
        self.schema = function.get("parameters", {}) | {"additionalProperties": False}
        properties, hidden = self.schema.get("properties", {}), trait(tool, "needs_context", ())
        self.schema["properties"] = {k: v for k, v in properties.items() if k not in hidden}

    def examples(self) -> list[tuple[str, ...]]:
        return [
            (message, _step(ToolCall(name=self.name, args=arguments, id=None)))
            for message, arguments in trait(self.tool, "example_calls", {}).items()
        ]

    def weight(self, message: str) -> float:
        fit: float = trait(self.tool, "fits", lambda _: 1)(message[:LONGEST_MESSAGE])
        return fit * (HARMLESS_BONUS if is_harmless(self.tool) else 1)

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.schema['properties'])})"


class Router:
    def __init__(self, tools: Sequence[Any]) -> None:
        self.options = {option.name: option for option in map(Option, tools)}

    @cached_property
    def prefix(self) -> str:
        width = max(40, LONGEST_LIST // len(self.options) - 30)
        text = INTRODUCTION + "".join(
            f"{option.signature}: {one_line(option.purpose, width)}\n"
            for option in self.options.values()
        )
        general = [e for e in EXAMPLES if all(call.split()[0] in self.options for call in e[1:])]
        own = [option.examples() for option in self.options.values()]
        # Mixed, and the tools' own last: the model leans to what it has just read.
        mixed = [e for row in zip_longest(*own, reversed(general)) for e in row if e]
        for message, *calls in reversed(mixed):
            text += f"\nMessage: {message}{ACTION} {'; '.join(calls) or REPLY}\n"
        return inert(text)

    def prompt(self, messages: Sequence[BaseMessage]) -> str:
        """Up to the end of the user's message. The turn before it looks like one more example."""
        start, before = turn_start(messages), ""
        message = _shortened(said(messages[start]))
        earlier = this_turn([m for m in messages[:start] if m.type != "system"])
        questions = [q for o in self.options.values() for q in trait(o.tool, "quoted", {}).values()]
        if earlier and earlier[-1].text in questions:  # the message completes the one before it
            message = f"{_shortened(said(earlier[0]))} {message}"
        elif earlier:
            calls = [_step(call) for reply in replies(earlier) for call in reply.tool_calls]
            before = f"\nMessage: {_shortened(said(earlier[0]))}"
            before += f"{ACTION} {'; '.join(calls) or REPLY}\n"
            if earlier[-1].text.endswith(("?", "？")):
                before += f"\nAsked: {_shortened(sentences(earlier[-1].text)[-1])}"
        known = nearest(user_statements(messages[:start]), message, least=KNOWN)[:1]
        lines = [f"{before}\nMessage: {message}", *(f"Known: {_shortened(k)}" for k in known)]
        return self.prefix + inert("\n".join(lines))

    async def choose(
        self, server: Server, prompt: str, message: str, allowed: Sequence[str] = ()
    ) -> str:
        """A tool's name, or `REPLY`."""
        if len(allowed) == 1:
            return allowed[0]
        weights = {
            name: 1 if name == REPLY else await in_thread(self.options[name].weight, message)
            for name in allowed or [*self.options, REPLY]
        }
        return await _likeliest(server, prompt, weights)

    async def next_call(
        self,
        server: Server,
        messages: Sequence[BaseMessage],
        ask: Callable[[str], Awaitable[str]],
        forced: Any = None,
    ) -> ToolCall | str | None:
        """A call; a question to the user about a missing argument; or None, to answer now.

        `ask` makes a prompt of the conversation and a task.
        """
        turn = this_turn(messages)
        results = {m.tool_call_id: m for m in turn if isinstance(m, ToolMessage)}
        made = [call for reply in replies(turn) for call in reply.tool_calls]
        failed = any(result.status == "error" for result in results.values())
        if (failed or len(made) >= MOST_CALLS) and not forced:
            return None
        if [notes(result).get("sources") for result in results.values()] == [[]]:
            forced = self._second_try(made[0]["name"])
        await server.begin_routing_with(self.prefix)
        asked, steps = self.prompt(messages) + ACTION, ""
        for call in made:
            steps += inert(f" {_step(call)}")
            if call is made[-1] and not (forced or await _goes_on(server, asked + steps)):
                return None
            steps += _outcome(results[str(call["id"])])
        allowed = [forced] if forced in self.options else list(self.options) if forced else []
        name = await self.choose(server, asked + steps, said(turn[0]), allowed)
        if name == REPLY:
            return None
        option = self.options[name]
        if trait(option.tool, "takes_words"):
            arguments = await _words(server, f"{asked}{steps} {name}", option.schema)
        else:
            done = steps and f"Done already:{steps}\n"
            task = ARGUMENTS.format(tool=option.signature, what=option.description, done=done)
            arguments = await _arguments(server, await ask(inert(task)), option.schema)
        if arguments is None or (name, arguments) in [(c["name"], c["args"]) for c in made]:
            return None
        return _in_users_words(option, arguments, messages)

    def _second_try(self, name: str) -> str:
        """After a search that found nothing: the notes, if it was private, or else other words."""
        guesses = [o.name for o in self.options.values() if trait(o.tool, "on_a_guess")]
        is_private = name in self.options and trait(self.options[name].tool, "transient")
        return guesses[0] if guesses and is_private else name


def _outcome(result: ToolMessage) -> str:
    """A later call may need a short result. What a search finds is for the answer alone."""
    needed = "sources" not in notes(result) and not notes(result).get("quiet")
    return inert(f" gave {one_line(result.text, 160)};" if needed else ";")


def _in_users_words(
    option: Option, arguments: dict[str, Any], messages: Sequence[BaseMessage]
) -> ToolCall | str:
    """The call, or the question for an argument that the model has made up.

    An optional one is left out, unless the message has a number that no argument accounts for.
    """
    typed = [fold(said(message)) for message in messages if isinstance(message, HumanMessage)]
    questions: dict[str, str] = trait(option.tool, "quoted", {})
    # After "and B-12?" it may repeat the order of the turn before.
    names = re.findall(r"[^\W\d]+-\d+", typed[-1])
    moved_on = names and not any(name in fold(str(arguments)) for name in names)
    words = typed[-1] if moved_on else " ".join(typed)
    made_up = [name for name in questions if not _is_in(arguments.get(name), words)]
    arguments = {name: value for name, value in arguments.items() if name not in made_up}
    # A number inside a word, such as another order's name, is no amount.
    numbers = re.findall(r"(?<!\w)(?<!\w-)\d+", typed[-1])
    unused = [number for number in numbers if not _is_in(number, str(arguments))]
    for name in made_up:
        if unused or name in option.schema.get("required", ()):
            return questions[name]
    return ToolCall(name=option.name, args=arguments, id=None)


def _is_in(value: object, typed: str) -> bool:
    """Whole, so that 10 is not in 2100."""
    text = "" if value is None else fold(str(value)).removesuffix(".0").replace(",", "")
    whole = rf"(?<!\d){re.escape(text)}{'0*' if '.' in text else ''}(?!\d)"
    return bool(text and re.search(whole, typed.replace(",", "")))


def _step(call: ToolCall) -> str:
    return f"{call['name']} {json.dumps(call['args'], ensure_ascii=False)}"


def _shortened(message: str) -> str:
    text, half = " ".join(message.split()), LONGEST_MESSAGE // 2
    return text if len(text) <= LONGEST_MESSAGE else f"{text[:half]} … {text[-half:]}"


async def _goes_on(server: Server, prompt: str) -> bool:
    """Whether another call follows. One token may both close a call and end the line."""
    unclosed = prompt.rstrip('"{} ')
    odds = await server.odds(unclosed, ROUTING_SLOT)
    done, closed = _chance_of("\n", odds), odds.get(prompt.removeprefix(unclosed), 0)
    if closed <= done:
        return False
    odds = await server.odds(prompt, ROUTING_SLOT)
    return closed * _chance_of(";", odds) > done + closed * _chance_of("\n", odds)


def _chance_of(mark: str, odds: dict[str, float]) -> float:
    return sum(chance for token, chance in odds.items() if mark in token)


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


async def _words(server: Server, prompt: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    """A tool's one text argument, written as in the examples."""
    [name] = schema["properties"]
    written = await server.post(
        "/completion",
        prompt=f'{prompt} {{"{name}": "',
        stop=['"', "\n"],
        n_predict=100,
        temperature=0,
        id_slot=ROUTING_SLOT,
    )
    return {name: written["content"]} if written["content"].strip() else None


async def _arguments(server: Server, prompt: str, schema: dict[str, Any]) -> dict[str, Any] | None:
    if not schema["properties"]:
        return {}
    written = await server.post(
        "/completion",
        prompt=prompt,
        json_schema=schema,
        n_predict=200,
        temperature=0,
        id_slot=ANSWER_SLOT,
    )
    try:
        return dict(json.loads(written["content"]))
    except ValueError:  # cut off
        return None
