"""The embedded model, with the tool calls that the graphs expect of every model."""

import re
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future
from contextlib import aclosing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGenerationChunk
from pydantic import SecretStr

from chatbot.background import in_thread
from chatbot.events import Status, report
from chatbot.models.backend import Abilities, Backend
from chatbot.models.choice import Choice
from chatbot.models.embedded import prompt, resident
from chatbot.models.embedded.reading import Reader
from chatbot.models.embedded.resident import ANSWER_SLOT, ROUTING_SLOT
from chatbot.models.embedded.router import Router, is_harmless
from chatbot.models.embedded.server import Server
from chatbot.models.embeddings import embedder_for
from chatbot.models.messages import notes, this_turn
from chatbot.models.providers import STREAMING
from chatbot.models.providers.openai import ChatCompletions
from chatbot.models.traits import trait
from chatbot.settings import Settings

# From this size of its file on, a model is trusted with long texts and gets a longer context.
LARGE_BYTES = 2_300_000_000
SMALL_TOKENS, LARGE_TOKENS, ROUTING_TOKENS = 8_192, 32_768, 1_536
LONGEST_ANSWER, LONGEST_MESSAGE = 1_024, 40_000  # tokens, for a small model
NO_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}}


class EmbeddedBackend(Backend):
    reads_ahead = True

    def __init__(self, choice: Choice, settings: Settings) -> None:
        super().__init__(choice, settings)
        self.embedder = embedder_for(settings)
        self._thread_id = ""
        self._routers: dict[tuple[int, ...], Router] = {}

    def preload(self) -> Future[BaseChatModel]:
        if self._is_loaded() and not self.server.is_running():  # idle too long, or a crash
            self._loading = None
        return super().preload()

    async def abilities(self) -> Abilities:
        await self.client()
        return self._abilities

    def use_thread(self, thread_id: str) -> None:
        if self._is_loaded():
            self.server.leave(self._thread_id)
        self._thread_id = thread_id

    async def warm_up(self, messages: Sequence[BaseMessage], tools: Sequence[Any]) -> None:
        """The last message is what the user has typed so far."""
        await self._begin()
        if self.server.calls_tools:
            return
        if tools:
            router = self._router(tools)
            await self.server.begin_routing_with(router.prefix)
            await self.server.read(router.prompt(messages).rstrip(), ROUTING_SLOT)
        *turns, _ = await self._plain(messages)
        draft = {"role": "user", "content": f"{prompt.inert(messages[-1].text)}\0"}
        await self.server.read(
            (await self._format([*turns, draft])).rpartition("\0")[0], ANSWER_SLOT
        )

    async def chance_of_yes(self, question: str) -> float:
        await self._begin()
        return await self._chance_of_yes([{"role": "user", "content": prompt.inert(question)}])

    async def stream(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] = (),
        tool_choice: Any = None,
        **arguments: Any,
    ) -> AsyncGenerator[ChatGenerationChunk]:
        await self._begin()
        if not self.server.calls_tools:
            ready, turns = await self._next_step(messages, tools, tool_choice)
            if ready:
                yield ChatGenerationChunk(message=ready)
            if not turns:
                return
            messages, tools = convert_to_messages(turns), ()
        text = ""
        async with aclosing(super().stream(messages, tools, tool_choice, **arguments)) as chunks:
            async for chunk in chunks:
                chunk.message.content = chunk.text if text else chunk.text.lstrip()
                text += chunk.message.text
                yield chunk
                if is_looping(text):
                    report(Status("the reply was repeating itself, and was stopped"))
                    return

    async def _next_step(
        self, messages: Sequence[BaseMessage], tools: Sequence[Any], tool_choice: Any
    ) -> tuple[AIMessageChunk | None, prompt.Turns]:
        """What of the reply needs no writing, such as a tool call, and the turns to answer."""
        last, tool = messages[-1], None
        if isinstance(last, ToolMessage) and tools:
            called = self._router(tools).options.get(str(last.name))
            tool = called and called.tool
            # A harmless tool is tried on a guess, so its failure is no answer.
            failed = last.status == "error" and not (trait(tool, "quiet") or is_harmless(tool))
            if failed or trait(tool, "verbatim"):
                return AIMessageChunk(content=last.text), []  # it could only garble this
        *earlier, latest = await self._plain(messages)

        async def ask(task: str) -> str:
            asking = {"role": "user", "content": f"{latest['content']}\n\n{task}"}
            return await self._format([*earlier, asking])

        # A question about an attachment is answered from it.
        if tools and not prompt.attachments(this_turn(messages)[0]):
            forced = None if tool_choice in ("auto", "none") else tool_choice
            router = self._router(tools)
            call = await router.next_call(self.server, messages, ask, forced and str(forced))
            if isinstance(call, str):
                return AIMessageChunk(content=call), []
            if call:
                return AIMessageChunk(content="", tool_calls=[call]), []
        reader = Reader(self.embedder, self._chance_of_yes, self._chance_aside, self._write)
        reading = await reader.prepare(
            messages, [*earlier, latest], trait(tool, "on_a_guess", False)
        )
        if reading.cited is None:
            return None, reading.turns
        ready = AIMessageChunk(content=reading.text)
        notes(ready)["cited"] = reading.cited
        return ready, reading.turns

    async def _begin(self) -> None:
        await self.client()
        await in_thread(self.server.take_for, self._thread_id)

    def _is_loaded(self) -> bool:
        return bool(self._loading and self._loading.done() and not self._loading.exception())

    def _router(self, tools: Sequence[Any]) -> Router:
        key = tuple(map(id, tools))
        if key not in self._routers:
            self._routers[key] = Router(tools)
        return self._routers[key]

    async def _plain(self, messages: Sequence[BaseMessage]) -> prompt.Turns:
        return await in_thread(prompt.plain, messages, self.embedder, self.server.template)

    async def _format(self, turns: prompt.Turns) -> str:
        if turns[0]["role"] != "system" and "/system_override" in self.server.template:
            turns = [{"role": "system", "content": "/system_override"}, *turns]
        answer = await self.server.post("/apply-template", messages=turns, **NO_THINKING)
        return str(answer["prompt"])

    async def _chance_aside(self, turns: prompt.Turns) -> float:
        self.server.end_routing()
        return await self._chance_of_yes(turns, ROUTING_SLOT)

    async def _chance_of_yes(self, turns: prompt.Turns, slot: int = ANSWER_SLOT) -> float:
        text = await self._format(turns)
        odds = await self.server.odds(text, slot)
        likeliest = max(odds, key=lambda token: odds[token], default="")
        if likeliest.isspace():  # some models begin every answer with a line break
            odds = await self.server.odds(text + likeliest, slot)
        yes, no = (
            sum(chance for token, chance in odds.items() if token.strip().lower() == word)
            for word in ("yes", "no")
        )
        return yes / (yes + no) if yes else 0

    async def _write(self, turns: prompt.Turns, longest: int) -> str:
        text = await self._format(turns)
        limits = {"n_predict": longest, "temperature": 0, "id_slot": ANSWER_SLOT}
        answer = await self.server.post("/completion", prompt=text, **limits)
        return str(answer["content"]).strip()

    def _load(self) -> BaseChatModel:
        file = self.choice.model_file(self.settings)
        if not file.exists():
            from chatbot.models.embedded.files import fetch

            fetch(self.choice.model, file, lambda text: setattr(self, "progress", text))
            file = self.choice.model_file(self.settings)  # a split model has another name
        self.progress = "loading the model"
        large = resident.size(file) > LARGE_BYTES
        tokens = LARGE_TOKENS if large else SMALL_TOKENS
        server = self.server = Server(self.settings, file, tokens)
        self._abilities = Abilities(
            context=min(server.tokens, tokens - (0 if server.calls_tools else ROUTING_TOKENS)),
            longest_message=None if server.calls_tools else LONGEST_MESSAGE,
            sees_images=False,
            calls_tools=server.calls_tools,
            writes_at_length=large,
            passages=6 if large else 4,
            requests_at_once=1,
        )
        for_small = NO_THINKING | {"max_tokens": LONGEST_ANSWER}
        return ChatCompletions(
            model=self.choice.model,
            base_url=f"{server.url}/v1",
            api_key=SecretStr(server.key),
            http_async_client=server.client(),
            dialect="local",
            extra_body={"id_slot": ANSWER_SLOT, "temperature": 0, **({} if large else for_small)},
            **STREAMING,
        )


def is_looping(text: str) -> bool:
    """Whether the last hundred characters keep coming back, list numbers aside.

    Three versions of a program may share that much, but not at even distances.
    """
    text = re.sub(r"(?m)^\s*\d+[.)]", "", text[-4_000:])
    between = text.split(text[-100:])[1:-1] if len(text) > 100 else []
    return len(between) >= 4 or (len(between) >= 2 and between[-1] == between[-2])
