"""Where a model runs: it is loaded in the background, and then streams raw replies."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk

from chatbot import background
from chatbot.events import Progress, report
from chatbot.models.choice import Choice
from chatbot.models.habits import Habits
from chatbot.models.providers import connect
from chatbot.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """All that code above `models/` may know about how one model differs from another."""

    context: int | None = None  # the most tokens in a request, where that is known
    context_option: str | None = None  # the option by which a request gets a longer one
    longest_message: int | None = None  # if it can read one in parts that is longer than that
    sees_images: bool = True
    calls_tools: bool = True  # by itself; otherwise they are chosen for it
    writes_at_length: bool = True  # summaries, outlines and articles, in useful time
    passages: int = 6  # how many it is given for a question
    requests_at_once: int = 4


class Backend:
    """A provider's server. The embedded model is a subclass."""

    reads_ahead = False  # whether `warm_up` is of any use

    def __init__(self, choice: Choice, settings: Settings) -> None:
        self.choice, self.settings = choice, settings
        self.progress = f"loading {choice.name}"
        self.habits = Habits(choice, settings)
        self._loading: Future[BaseChatModel] | None = None
        self._bindings: dict[object, tuple[Sequence[Any], dict[str, Any]]] = {}

    def preload(self) -> Future[BaseChatModel]:
        """Start loading in the background; after a failure, start again."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = background.start(self._load)
        return self._loading

    async def client(self) -> BaseChatModel:
        loading = self.preload()
        while not loading.done():
            report(Progress(self.progress))
            await asyncio.wait([asyncio.wrap_future(loading)], timeout=0.1)
        return loading.result()

    async def abilities(self) -> Abilities:
        profile = (await self.client()).profile or {}
        return Abilities(
            context=profile.get("max_input_tokens"),
            context_option="num_ctx" if self.choice.protocol == "ollama" else None,
            sees_images=profile.get("image_inputs", True),
        )

    def leave_chat_completions(self) -> bool:
        """For a model that works only through Responses. Returns whether that is a change."""
        if self.choice.protocol != "openai" or not self.choice.url or "chat" in self.habits:
            return False
        self.habits.add("chat")
        self._loading = None
        self._bindings.clear()
        return True

    async def stream(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] = (),
        tool_choice: Any = None,
        **arguments: Any,
    ) -> AsyncGenerator[ChatGenerationChunk]:
        client = await self.client()
        key = (*map(id, tools), str(tool_choice))
        if tools and key not in self._bindings:  # describing tools takes longer than a turn
            forced = {"tool_choice": tool_choice} if tool_choice else {}
            bound: Any = client.bind_tools(tools, **forced)
            self._bindings[key] = tools, bound.kwargs
        arguments |= self._bindings[key][1] if tools else {}
        # Through the public `astream`, every callback and trace would see the call twice.
        chunks = []
        async for chunk in client._astream(list(messages), **arguments):
            chunk.message.response_metadata |= chunk.generation_info or {}
            chunks.append(chunk)
            yield chunk
        client._raise_if_stream_incomplete(chunks)

    async def chance_of_yes(self, question: str) -> float | None:
        """From the odds of one token, where those can be had."""
        return None

    async def warm_up(self, messages: Sequence[BaseMessage], tools: Sequence[Any]) -> None:
        """Use the time in which the user types. A provider needs none."""

    def use_thread(self, thread_id: str) -> None:
        """The saved thread that requests belong to from now on, or none."""

    def _load(self) -> BaseChatModel:
        return connect(self.choice, self.settings, self.habits)
