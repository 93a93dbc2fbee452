"""What the graphs see of a model: replies, short inner jobs, and the tokens they cost."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future
from contextlib import aclosing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, HumanMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from chatbot import background
from chatbot.errors import ChatbotError
from chatbot.events import report
from chatbot.models.choice import Choice
from chatbot.models.failures import NoTools, Passing, Refused, explain
from chatbot.models.messages import text_only
from chatbot.models.providers import connect
from chatbot.models.reply import Reply
from chatbot.models.tokens import text_tokens, tokens
from chatbot.settings import Settings

RETRY_SECONDS = (0.5, 2)


class Model:
    small = False

    def __init__(self, choice: Choice, settings: Settings) -> None:
        self.choice = choice
        self.settings = settings
        self.thread_id = ""  # of a saved thread, whose prompt cache may then be kept
        self.budget: int | None = None
        self.spent = {"input_tokens": 0, "output_tokens": 0}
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

    async def warm_up(self, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]) -> None:
        """Use the time in which the user types. A provider needs none."""

    def close(self) -> None:
        """Keep what makes the next start faster. A provider has nothing."""

    def release(self) -> None:
        """Give back its memory, when another model takes its place."""

    async def reply(
        self,
        messages: Sequence[AnyMessage],
        tools: Sequence[BaseTool] = (),
        *,
        show: bool = True,
        **arguments: Any,
    ) -> AIMessage:
        """One answer. With `show` its text goes to the user as it arrives."""
        if self.budget_spent():
            raise ChatbotError(f"The budget of {self.budget:,} tokens is spent.")
        await self.llm()
        messages, waits = list(messages), iter(RETRY_SECONDS)
        while True:
            reply, tools = Reply(show), () if self._refuses_tools else tools
            if show:
                report("waiting", f"waiting for {self.choice.model}")
            try:
                async with aclosing(self._stream(messages, tools, show, arguments)) as stream:
                    async for chunk in stream:
                        reply.add(chunk)
                break
            except Exception as error:
                failure = explain(error, self.choice)
                if isinstance(failure, NoTools) and tools:
                    self._refuses_tools = True
                    report("status", f"{self.choice.name} cannot call tools; going on without them")
                elif isinstance(failure, Refused) and (unsigned := _unsigned(messages)) != messages:
                    messages = unsigned
                elif isinstance(failure, Passing) and not reply.shown and (wait := next(waits, 0)):
                    wait = wait if failure.wait is None else failure.wait
                    report("waiting", f"trying again in {wait:.0f} s: {failure}")
                    await asyncio.sleep(wait)
                else:
                    raise failure from error
        earlier = [m for m in messages if isinstance(m, AIMessage)]
        message = reply.message({call["id"] or "" for m in earlier for call in m.tool_calls})
        self._count(message, messages)
        return message

    async def ask(self, prompt: str, *, longest: int = 300) -> str:
        """An inner job, never shown. `longest` reins in a small model, which may ramble."""
        arguments: dict[str, Any] = {"max_tokens": longest, "temperature": 0} if self.small else {}
        return (await self.reply([HumanMessage(prompt)], show=False, **arguments)).text.strip()

    def _load(self) -> BaseChatModel:
        return connect(self.choice, self.settings)

    async def _stream(
        self,
        messages: Sequence[AnyMessage],
        tools: Sequence[BaseTool],
        show: bool,
        arguments: dict[str, Any],
    ) -> AsyncGenerator[AIMessageChunk]:
        llm = await self.llm()
        if (names := tuple(tool.name for tool in tools)) not in self._bound:
            self._bound[names] = llm.bind_tools(tools) if tools else llm
        # LangGraph's own message stream, which a server's clients read, obeys this tag.
        tags = [] if show else ["nostream"]
        async for chunk in self._bound[names].astream(list(messages), {"tags": tags}, **arguments):
            if isinstance(chunk, AIMessageChunk):
                yield chunk

    def _count(self, reply: AIMessage, request: Sequence[AnyMessage]) -> None:
        usage = reply.usage_metadata
        self.spent["input_tokens"] += usage["input_tokens"] if usage else tokens(request)
        self.spent["output_tokens"] += usage["output_tokens"] if usage else text_tokens(reply.text)


def _unsigned(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Signed reasoning is refused once the prompt before it has changed, say by a new fact."""
    return [text_only(m) if isinstance(m, AIMessage) else m for m in messages]
