"""The embedded model, with the tool calls that the graphs expect of every model."""

import json
import threading
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SecretStr

from chatbot.background import in_thread
from chatbot.events import Progress, report
from chatbot.models.backend import Abilities, Backend
from chatbot.models.choice import Choice
from chatbot.models.embedded import prompt
from chatbot.models.embedded.phrases import HINTS
from chatbot.models.embedded.router import Router, find_arguments
from chatbot.models.embedded.server import ANSWER_SLOT, CONNECTION, Server
from chatbot.models.embeddings import embedder_for
from chatbot.models.messages import notes, said, standalone_question
from chatbot.models.providers import STREAMING
from chatbot.models.providers.openai import ChatCompletions, enforce
from chatbot.models.traits import trait
from chatbot.settings import Settings
from chatbot.text import sentences

LONGEST_ANSWER = 1_024
LARGE_BYTES = 4_000_000_000  # of a model that is treated like a provider's


class EmbeddedBackend(Backend):
    reads_ahead = True

    def __init__(self, choice: Choice, settings: Settings) -> None:
        super().__init__(choice, settings)
        self.embedder = embedder_for(settings)
        self.thread_id = self._restored = ""
        self._preparing = threading.Lock()

    async def abilities(self) -> Abilities:
        await self.client()
        return self._abilities

    async def warm_up(self, messages: Sequence[BaseMessage], tools: Sequence[BaseTool]) -> None:
        await in_thread(self._prepare, tools)
        turns = await in_thread(prompt.plain, messages, self.embedder)
        whole = await in_thread(self.server.format, [*turns, {"role": "user", "content": "\0"}])
        await self.server.read_until_cancelled(whole.rpartition("\0")[0], ANSWER_SLOT)

    def use_thread(self, thread_id: str) -> None:
        """Reading a long thread again takes half a minute; restoring its cache, a second."""
        if self.thread_id and self._restored == self.thread_id:
            self.server.save(ANSWER_SLOT, self._thread_cache, keep=1)
        self.thread_id = thread_id

    def close(self) -> None:
        if self._loading:
            self._loading.add_done_callback(
                lambda done: None if done.exception() else self.server.stop()
            )

    async def chance_of_yes(self, question: str) -> float:
        await self.client()
        chances = await in_thread(self.server.next_word, prompt.inert(question), ANSWER_SLOT)
        yes, no = chances.get("yes", 0), chances.get("no", 0)
        return yes / (yes + 1.1 * no + 1e-9)

    @property
    def _thread_cache(self) -> Path:
        return self.settings.prompt_caches / f"thread-{self.thread_id}-{self.router.model_id}"

    def _load(self) -> BaseChatModel:
        file = self.choice.model_file(self.settings)
        if not file.exists():
            from chatbot.models.embedded.files import fetch

            fetch(self.choice.model, file, lambda text: setattr(self, "progress", text))
        self.progress = "loading the model"
        model_id = f"{file.stat().st_size:x}{file.stat().st_mtime_ns:x}"
        self.server = Server(file, self.settings.prompt_caches)
        routing = self.settings.cache_folder / "routing"
        self.router = Router(self.server, self.embedder, model_id, routing)
        large = file.stat().st_size > LARGE_BYTES
        self._abilities = Abilities(
            self.server.context,
            sees_images=False,
            calls_tools=self.server.calls_tools,
            writes_at_length=large,
            passages=6 if large else 2,
            requests_at_once=1,
        )
        temperature = self.settings.number("CHATBOT_TEMPERATURE")
        return ChatCompletions(
            model=self.choice.model,
            base_url=f"{self.server.url}/v1",
            api_key=SecretStr(self.server.key),
            http_async_client=httpx.AsyncClient(**CONNECTION),
            temperature=0.2 if temperature is None else temperature,
            max_completion_tokens=LONGEST_ANSWER,
            extra_body={"id_slot": ANSWER_SLOT, "repeat_penalty": 1.05},
            **STREAMING,
        )

    def _prepare(self, tools: Sequence[BaseTool]) -> None:
        with self._preparing:
            if tools and not self.server.calls_tools:
                self.router.prepare(tools)
            if self.thread_id and self._restored != self.thread_id:
                self._restored = self.thread_id
                self.server.restore(ANSWER_SLOT, self._thread_cache)

    async def stream(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any] = (),
        tool_choice: Any = None,
        **arguments: Any,
    ) -> AsyncGenerator[ChatGenerationChunk]:
        await in_thread(self._prepare, tools)
        if not self.server.calls_tools:
            if chunk := await self._instead_of_answer(messages, tools):
                yield ChatGenerationChunk(message=chunk)
                return
            results = [result for result in _results(messages) if not notes(result).get("quiet")]
            if results:
                report(Progress("reading the results"))
            turns = await in_thread(prompt.plain, messages, self.embedder, results)
            messages, tools = convert_to_messages(turns), ()
        async for piece in super().stream(messages, tools, tool_choice, **arguments):
            yield piece

    async def _instead_of_answer(
        self, messages: Sequence[BaseMessage], tools: Sequence[BaseTool]
    ) -> AIMessageChunk | None:
        """A tool call, or a result that the model could only garble."""
        last = notes(messages[-1])
        if last.get("empty"):  # it would make up what the search has not found
            return AIMessageChunk(content=last.get("material", messages[-1].text))
        if results := _results(messages):
            called = next((t for t in tools if t.name == results[-1].name), None)
            failed = results[-1].status == "error" and not trait(called, "quiet")
            return (
                AIMessageChunk(content=results[-1].text)
                if trait(called, "verbatim") or failed
                else None
            )
        typed = [said(m) for m in reversed(messages) if isinstance(m, HumanMessage)]
        # A question about an attachment is answered from it.
        if not tools or "typed" in last:
            return None
        if len(typed) > 1 and any(
            messages[-2].text == HINTS.get(t.name, {}).get("asks") for t in tools
        ):
            typed[0] = f"{typed[1]} {typed[0]}"
        if not (tool := await in_thread(self.router.choose, typed, tools)):
            return None
        found: dict[str, Any] | None = find_arguments(tool, typed)
        if found is None:
            return AIMessageChunk(content=HINTS[tool.name]["asks"])
        if found.get("query") == typed[0]:
            found["query"] = standalone_question(messages) or typed[0]
        if tool.args and not found:
            schema = convert_to_openai_tool(tool)["function"]["parameters"]
            asked = f"Function {tool.name}: {tool.description}\nIts arguments for: {typed[0]}"
            pieces = super().stream([HumanMessage(asked)], **enforce(schema))
            try:
                found = json.loads("".join([piece.text async for piece in pieces]))
            except ValueError:
                return None
        each = [found]
        for sentence in sentences(typed[0])[:10] if "judged_by" in HINTS.get(tool.name, {}) else ():
            more = find_arguments(tool, [sentence])
            chosen = await in_thread(self.router.choose, [sentence], tools)
            if more and more not in each and chosen is tool:
                each.append(more)
        calls = [
            tool_call_chunk(name=tool.name, args=json.dumps(arguments), index=number)
            for number, arguments in enumerate(each)
        ]
        return AIMessageChunk(content="", tool_call_chunks=calls)


def _results(messages: Sequence[BaseMessage]) -> list[ToolMessage]:
    """The tool results that the next reply follows."""
    count = next(n for n, m in enumerate(reversed(messages)) if not isinstance(m, ToolMessage))
    return [m for m in messages[len(messages) - count :] if isinstance(m, ToolMessage)]
