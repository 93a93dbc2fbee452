"""What the graphs see of a model: replies, short inner jobs, and the tokens they cost."""

import asyncio
import copy
import json
import re
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future
from contextlib import aclosing
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from chatbot import background
from chatbot.errors import ChatbotError, UsageError
from chatbot.events import report
from chatbot.models.choice import Choice
from chatbot.models.failures import Refused, explain
from chatbot.models.providers import connect
from chatbot.models.reply import Reply
from chatbot.models.tokens import text_tokens, tokens
from chatbot.settings import Settings

STALL_SECONDS = 120


class Model:
    small = False

    def __init__(self, choice: Choice, settings: Settings) -> None:
        self.choice = choice
        self.settings = settings
        self.thread_id = ""  # of a saved thread, whose prompt cache may then be kept
        self.budget: int | None = None
        self.spent = {"input_tokens": 0, "output_tokens": 0}
        self.patience: float | None = settings.number("CHATBOT_TIMEOUT") or STALL_SECONDS
        self.progress = f"loading {choice.name}"
        self._loading: Future[BaseChatModel] | None = None
        self._first = self  # copies load through the original
        self._bound: dict[tuple[str, ...], Runnable[Any, AIMessage]] = {}
        self._refuses_tools = False

    def budget_spent(self, share: float = 1) -> bool:
        return self.budget is not None and sum(self.spent.values()) >= self.budget * share

    def for_another_run(self) -> "Model":
        """The same connection or loaded weights, with a count and a budget of its own."""
        other = copy.copy(self)
        other.spent = dict.fromkeys(self.spent, 0)
        return other

    def preload(self) -> Future[BaseChatModel]:
        """Start loading in the background; after a failure, start again."""
        if self._first is not self:
            return self._first.preload()
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = background.start(self._load)
        return self._loading

    async def llm(self) -> BaseChatModel:
        loading = self.preload()
        if not loading.done():
            waiter = asyncio.wrap_future(loading)
            while (await asyncio.wait([waiter], timeout=0.2))[1]:
                report("waiting", self.progress)
        return loading.result()

    async def context(self) -> int | None:
        """The most tokens that a request may hold, where that is known."""
        return ((await self.llm()).profile or {}).get("max_input_tokens")

    async def sees_images(self) -> bool:
        return ((await self.llm()).profile or {}).get("image_inputs", True)

    async def warm_up(self, messages: Sequence[BaseMessage], tools: Sequence[BaseTool]) -> None:
        """Use the time in which the user types. A provider needs none."""

    def close(self) -> None:
        """Keep what makes the next start faster. A provider has nothing."""

    def release(self) -> None:
        """Give back its memory, when another model takes its place."""

    async def reply(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[BaseTool] = (),
        *,
        show: bool = True,
        **arguments: Any,
    ) -> AIMessage:
        """One answer. With `show` its text goes to the user as it arrives."""
        if self.budget_spent():
            raise ChatbotError(f"The budget of {self.budget:,} tokens is spent.")
        tools = () if self._refuses_tools else tools
        reply = Reply()
        try:
            await self.llm()
            if show:
                report("waiting", f"waiting for {self.choice.model}")
            async with (
                asyncio.timeout(self.patience) as deadline,
                aclosing(self._stream(messages, tools, show, arguments)) as stream,
            ):
                async for chunk in stream:
                    if self.patience:
                        deadline.reschedule(asyncio.get_running_loop().time() + self.patience)
                    _take(reply, chunk, show)
        except Exception as error:
            failure = explain(error, self.choice)
            no_tools = r"(not support|unsupported).{0,20}tool|--jinja|enable-auto-tool-choice"
            if not (tools and isinstance(failure, Refused) and re.search(no_tools, str(failure))):
                raise failure from error
            self._refuses_tools = True
            report("status", f"{self.choice.name} cannot call tools; going on without them")
            return await self.reply(messages, show=show, **arguments)
        _take(reply, AIMessageChunk(content=""), show, last=True)
        earlier = [m for m in messages if isinstance(m, AIMessage)]
        message = reply.message({call["id"] or "" for m in earlier for call in m.tool_calls})
        self._count(message, messages)
        return message

    async def ask(self, prompt: str, *, longest: int = 300) -> str:
        """An inner job, never shown. `longest` reins in a small model, which may ramble."""
        arguments: dict[str, Any] = {"max_tokens": longest, "temperature": 0} if self.small else {}
        return (await self.reply([HumanMessage(prompt)], show=False, **arguments)).text.strip()

    async def structured(self, messages: Sequence[BaseMessage], schema: dict[str, Any]) -> Any:
        """A value that fits a JSON schema: enforced by the server if it can, checked here."""
        import jsonschema
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        rule = f"Reply with only JSON that fits this JSON schema:\n{json.dumps(schema)}"
        last = messages[-1].content
        asked = f"{last}\n\n{rule}" if isinstance(last, str) else [*last, _text_block(rule)]
        messages = [*messages[:-1], HumanMessage(asked)]
        arguments, problem = self._response_format(schema), ""
        for _ in range(3):
            try:
                text = (await self.reply(messages, show=False, **arguments)).text.strip()
            except Refused:
                if not arguments:
                    raise
                arguments = {}
                continue
            try:
                value = json.loads(re.sub(r"^```(json)?|```$", "", text))
                jsonschema.validate(value, schema, registry=Registry())  # fetches no $ref
                return value
            except Unresolvable as error:
                raise UsageError(f"The schema refers to {error.ref}, which it lacks.") from error
            except (ValueError, jsonschema.ValidationError) as error:
                problem = str(error).splitlines()[0]
                messages += [AIMessage(text or "?"), HumanMessage(f"Wrong: {problem}. {rule}")]
        raise ChatbotError(f"{self.choice.name} gave no answer that fits the schema: {problem}")

    def _load(self) -> BaseChatModel:
        return connect(self.choice, self.settings)

    async def _stream(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[BaseTool],
        show: bool,
        arguments: dict[str, Any],
    ) -> AsyncGenerator[AIMessageChunk]:
        llm = await self.llm()
        if (names := tuple(tool.name for tool in tools)) not in self._bound:
            self._bound[names] = llm.bind_tools(tools) if tools else llm
        # LangGraph's own message stream, which a server's clients read, obeys this tag.
        tags = [] if show else ["nostream"]
        # LangChain checks the other providers' finish signals, but does not know Ollama's.
        finished = self.choice.provider != "ollama"
        async for chunk in self._bound[names].astream(list(messages), {"tags": tags}, **arguments):
            if isinstance(chunk, AIMessageChunk):
                finished = finished or bool(chunk.response_metadata.get("done"))
                yield chunk
        if not finished:
            raise IncompleteStreamError

    def _response_format(self, schema: dict[str, Any]) -> dict[str, Any]:
        as_openai = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        formats: dict[str, dict[str, Any]] = {
            "openai": {"response_format": as_openai},
            "local": {"response_format": as_openai},
            "anthropic": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
            "ollama": {"format": schema},
        }
        return formats.get(self.choice.provider, {})

    def _count(self, reply: AIMessage, request: Sequence[BaseMessage]) -> None:
        usage = reply.usage_metadata
        self.spent["input_tokens"] += usage["input_tokens"] if usage else tokens(request)
        self.spent["output_tokens"] += usage["output_tokens"] if usage else text_tokens(reply.text)


def _take(reply: Reply, chunk: AIMessageChunk, show: bool, last: bool = False) -> None:
    for kind, text in reply.add(chunk, last):
        if show:
            report(kind, text)


def _text_block(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
