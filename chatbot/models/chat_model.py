"""The one chat model that every graph is given, whichever provider is behind it.

It repairs a history, fits it to the context, retries, keeps to a budget and enforces a schema.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field

from chatbot import background
from chatbot.errors import ChatbotError, CutOff, TooLong
from chatbot.events import Progress, Status, Text, report
from chatbot.models import schemas
from chatbot.models.backend import Abilities, Backend
from chatbot.models.choice import Choice
from chatbot.models.failures import Refused, Temporary, explain
from chatbot.models.history import trim, valid_history
from chatbot.models.messages import (
    notes,
    replies,
    said,
    text_only,
    this_turn,
    turn_start,
    with_text,
)
from chatbot.models.prices import Bill, bill
from chatbot.models.reply import Piece, Reply, as_chunk
from chatbot.models.request import Request
from chatbot.models.summaries import summarise
from chatbot.models.tokens import text_tokens, tokens
from chatbot.settings import Settings
from chatbot.text import today
from chatbot.tuning import NAMED, Tuning, merged

RETRY_SECONDS = (0.5, 2)
SCHEMA_ATTEMPTS = 3
LARGEST_WINDOW = 32_000
LAST_STEP = "No more tool calls are possible in this turn. Answer now with what you have."
# The pieces of a reply as they arrive, and last the whole.
Pieces = AsyncGenerator[Piece | AIMessage]


class ChatModel(BaseChatModel):
    backend: Backend = Field(exclude=True)
    budget: int | None = None  # tokens
    spent: dict[str, int] = Field(default={"input_tokens": 0, "output_tokens": 0})
    bills: list[Bill] = Field(default=[])  # one for each request
    tuning: Tuning = Field(default={})
    history_tokens: int | None = None
    max_steps: int | None = None  # rounds of tool calls in one turn
    answer_schema: dict[str, Any] | None = None
    tells_date: bool = False
    one_loop: bool = True  # whether it is always called from the same event loop

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=list(tools), tool_choice=options.get("tool_choice"))

    def with_structured_output(self, schema: Any, **options: Any) -> Runnable[Any, Any]:
        replying = self.bind(schema=schemas.as_json_schema(schema), inner=True)
        parse = schemas.parser(schema, options.get("include_raw", False))
        return replying.with_config(tags=["nostream"]) | parse

    async def ask(self, prompt: str, *, longest: int = 300) -> str:
        """An inner job, never shown. `longest` reins in a model that would ramble."""
        rambles = not (await self.abilities()).writes_at_length
        limits: dict[str, Any] = {"max_tokens": longest, "temperature": 0} if rambles else {}
        reply = await self.ainvoke(prompt, {"tags": ["nostream"]}, inner=True, **limits)
        return reply.text.strip()

    async def says_yes(self, question: str) -> bool:
        return await self.chance_of_yes(question) > 0.5

    async def chance_of_yes(self, question: str) -> float:
        if (chance := await self.backend.chance_of_yes(question)) is not None:
            return chance
        return float(bool(re.match(r"(?i)\W*yes\b", await self.ask(question))))

    async def abilities(self) -> Abilities:
        abilities = await self.backend.abilities()
        if not abilities.context_option:
            return abilities
        needed = max(abilities.context or 0, self.history_tokens or 0)
        wanted = self.tuning.get(abilities.context_option)
        return replace(abilities, context=wanted if isinstance(wanted, int) else needed)

    async def window(self) -> int:
        """How many tokens of conversation a thread keeps word for word."""
        context = (await self.abilities()).context or LARGEST_WINDOW
        return self.history_tokens or min(context // 2, LARGEST_WINDOW)

    async def capacity(self) -> float:
        """How many tokens of history a request may hold, leaving room for the answer."""
        context = (await self.abilities()).context or float("inf")
        return min(self.history_tokens or context, context * 0.8)

    def budget_spent(self, share: float = 1) -> bool:
        return self.budget is not None and sum(self.spent.values()) >= self.budget * share

    async def warm_up(
        self, messages: Sequence[BaseMessage], draft: str, tools: Sequence[Any]
    ) -> None:
        """Let the model read the next request's beginning while the user is still typing."""
        system, history = await self._prepare(messages)
        await self.backend.warm_up([*system, *history, HumanMessage(draft)], tools)

    @property
    def _llm_type(self) -> str:
        return self.backend.choice.name

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return background.finish(self._agenerate(messages, **options))

    def _stream(self, messages: list[BaseMessage], *_: Any, **options: Any) -> Iterator[Any]:
        return background.iterate(self._astream(messages, **options))

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        [reply] = [p async for p in self._answer(messages, **options) if isinstance(p, AIMessage)]
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **options: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        async for piece in self._answer(messages, **options):
            yield ChatGenerationChunk(message=as_chunk(piece))

    async def _answer(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] = (),
        schema: dict[str, Any] | None = None,
        inner: bool = False,
        **options: Any,
    ) -> Pieces:
        options.pop("run_manager", None)
        system, history = await self._prepare(messages)
        steps = len(replies(this_turn(history)))
        if tools and self.max_steps is not None and steps >= self.max_steps:
            tools, history[-1] = (), with_text(history[-1], after=LAST_STEP)
        options = {name: value for name, value in options.items() if value is not None}
        options["tuning"] = await self._tuning(inner, {n: options.pop(n, None) for n in NAMED})
        schema = schema or (None if inner else self.answer_schema)
        before, overflow = dict(self.spent), None
        if not inner:
            report(Progress(f"waiting for {self.backend.choice.model}"))
        for may_shorten in (True, False):
            request = [*system, *history]
            pieces = (
                self._fitting(request, tools, schema, options)
                if schema is not None
                else self._retrying(self._request(request, tools, options))
            )
            try:
                async for piece in pieces:
                    if isinstance(piece, AIMessage):
                        notes(piece)["usage"] = {k: n - before[k] for k, n in self.spent.items()}
                        notes(piece).update({"overflow": overflow} if overflow else {})
                    elif not inner:
                        report(piece)
                    yield piece
                return
            except TooLong:
                shorter = trim(history, tokens(history) * 2 / 3)
                if not may_shorten or tokens(shorter) == tokens(history):
                    raise
            dropped, history = history[: len(history) - len(shorter)], shorter
            if summary := await summarise(self, dropped, "", room=max(tokens(history) * 2, 2_000)):
                overflow = summary, next((m.id for m in reversed(dropped) if m.id), "")
                system = _with_instruction(system, f"Summary of earlier turns:\n{summary}")

    async def _prepare(
        self, messages: Sequence[BaseMessage]
    ) -> tuple[list[BaseMessage], list[BaseMessage]]:
        """The one system message, if there is any, and the history as it can be sent."""
        system: list[BaseMessage] = [m for m in messages if isinstance(m, SystemMessage)]
        if len(system) > 1:
            system = [SystemMessage("\n\n".join(message.text for message in system))]
        system = _with_instruction(system, today()) if self.tells_date else system
        whole = [message for message in messages if not isinstance(message, SystemMessage)]
        kept = trim(whole, await self.capacity())
        if len(kept) < len(whole) and isinstance(whole[-1], HumanMessage):
            count = len(whole) - len(kept)
            report(Status(f"the first {count} messages no longer fit, and are not sent"))
        if not (await self.abilities()).sees_images:
            kept = [text_only(m) if isinstance(m, HumanMessage) else m for m in kept]
        return system, valid_history(kept)

    async def _tuning(self, inner: bool, for_this_call: Tuning) -> Tuning:
        """The user's limit is for answers: it would cut a summary short."""
        usual = {"temperature": self.backend.settings.number("CHATBOT_TEMPERATURE")}
        unsent = dict.fromkeys(["tools", "max_tokens"] if inner else ["tools"])
        abilities = await self.abilities()
        context = {abilities.context_option: abilities.context} if abilities.context_option else {}
        return merged(usual, self.tuning, unsent, context, merged(for_this_call))

    async def _fitting(
        self,
        messages: list[BaseMessage],
        tools: Sequence[Any],
        schema: dict[str, Any],
        options: dict[str, Any],
    ) -> Pieces:
        """A reply that either calls tools or is JSON that fits. Nothing else is let through."""
        rule, at = schemas.rule(schema), turn_start(messages)
        messages[at] = with_text(messages[at], after=rule)
        request, problem = self._request(messages, tools, options), ""
        request.schema = schema
        for _ in range(SCHEMA_ATTEMPTS):
            *_, reply = [piece async for piece in self._retrying(request)]
            assert isinstance(reply, AIMessage)
            if notes(reply)["cut_off"]:
                raise CutOff
            try:
                if reply.tool_calls:
                    reply.content = ""
                else:  # the checker reads files when it is first imported
                    reply.content = await background.in_thread(schemas.checked, reply.text, schema)
            except ValueError as error:
                problem = str(error)
                wrong = HumanMessage(f"Wrong: {problem}. {rule}", response_metadata={"typed": ""})
                request.messages += [AIMessage(reply.text or "?"), wrong]
                continue
            yield Text(reply.text)
            yield reply
            return
        name = self.backend.choice.name
        raise ChatbotError(f"{name} gave no answer that fits the schema: {problem}")

    def _request(
        self, messages: list[BaseMessage], tools: Sequence[Any], options: dict[str, Any]
    ) -> Request:
        arguments = dict(options)
        return Request(self.backend, messages, tools, arguments.pop("tuning"), arguments)

    async def _retrying(self, request: Request) -> Pieces:
        if self.budget_spent():
            raise ChatbotError(f"The budget of {self.budget:,} tokens is spent.")
        backend, waits = self.backend, iter(RETRY_SECONDS)
        asked = said(this_turn(request.messages)[0]) if request.messages else ""
        while True:
            reply = Reply(backend.habits, asked)
            stream = await request.stream()
            stream = stream if self.one_loop else background.on_shared_loop(stream)
            try:
                async with aclosing(stream):
                    async for chunk in stream:
                        for piece in reply.add(chunk.message):
                            yield piece
                break
            except Exception as error:
                failure = explain(error, backend.choice)
                if isinstance(failure, Refused) and not reply.begun and request.give_way(failure):
                    continue
                wait = next(waits, None)
                if not isinstance(failure, Temporary) or reply.begun or wait is None:
                    raise failure from error
                wait = wait if failure.wait is None else failure.wait
                report(Progress(f"trying again in {wait:.0f} s: {failure}"))
                await asyncio.sleep(wait)
        for piece in reply.end():
            yield piece
        calls = [call for message in replies(request.messages) for call in message.tool_calls]
        used_ids = {call["id"] or "" for call in calls}
        message = reply.message(used_ids, bool(request.tools), backend.choice.service)
        message.response_metadata["model_name"] = backend.choice.model
        self._count(request, message, reply.charged)
        yield message

    def _count(self, request: Request, message: AIMessage, charged: float | None) -> None:
        """An estimate will do for the budget, but not for a bill."""
        usage: Mapping[str, Any] = message.usage_metadata or {
            "input_tokens": tokens(request.messages),
            "output_tokens": text_tokens(message.text),
        }
        for kind in self.spent:
            self.spent[kind] += usage[kind]
        self.bills.append(bill(self.backend.choice, message.usage_metadata, charged))


def _with_instruction(system: list[BaseMessage], text: str) -> list[BaseMessage]:
    return [with_text(system[0], after=text) if system else SystemMessage(text)]


def backend_for(choice: Choice, settings: Settings) -> Backend:
    if choice.provider != "local":
        return Backend(choice, settings)
    from chatbot.models.embedded.backend import EmbeddedBackend

    return EmbeddedBackend(choice, settings)
