"""The embedded model, with the tool calls that the graphs expect of every model."""

import json
import threading
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path
from typing import Any, cast

import httpx
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessageChunk,
    AnyMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SecretStr

from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.events import report
from chatbot.models.choice import Choice
from chatbot.models.embedded import prompt
from chatbot.models.embedded.router import Router, find_arguments
from chatbot.models.embedded.server import ANSWER_SLOT, CONNECTION, Server
from chatbot.models.embeddings import Embedder
from chatbot.models.messages import said, standalone_question
from chatbot.models.model import Model
from chatbot.models.providers import STREAMING
from chatbot.models.providers.openai import ChatCompletions
from chatbot.models.schemas import structured
from chatbot.models.traits import trait
from chatbot.settings import Settings
from chatbot.text import sentences

LONGEST_ANSWER = 1_024


class EmbeddedModel(Model):
    small = True
    _first: "EmbeddedModel"

    def __init__(self, choice: Choice, settings: Settings, embedder: Embedder) -> None:
        super().__init__(choice, settings)
        self.embedder = embedder
        self._preparing = threading.Lock()
        self._restored = ""

    async def warm_up(self, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]) -> None:
        await self.llm()
        await in_thread(self._prepare, tools)
        turns = [
            *await in_thread(prompt.plain, messages, self.embedder),
            {"role": "user", "content": "\0"},
        ]
        beginning = (await in_thread(self.server.format, turns)).rpartition("\0")[0]
        await self.server.read_until_cancelled(beginning, ANSWER_SLOT)

    def close(self) -> None:
        """Reading a long thread again takes half a minute; restoring its cache, a second."""
        if self.thread_id and self._restored == self.thread_id and sum(self.spent.values()):
            self.server.save(ANSWER_SLOT, self._thread_cache, keep=1)

    def release(self) -> None:
        if self._loading:
            self._loading.add_done_callback(
                lambda done: None if done.exception() else self.server.stop()
            )

    async def next_word(self, text: str) -> dict[str, float]:
        """How likely each word is to follow, which says more than the one it would write."""
        await self.llm()
        return await in_thread(self.server.next_word, prompt.inert(text), ANSWER_SLOT)

    @property
    def router(self) -> Router:
        return self._first._router

    @property
    def server(self) -> Server:
        return self.router.server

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
        server = Server(file, self.settings.prompt_caches)
        self._router = Router(
            server, self.embedder, model_id, self.settings.cache_folder / "routing"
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
            profile={"max_input_tokens": self.server.context, "image_inputs": False},
            **STREAMING,
        )

    def _prepare(self, tools: Sequence[BaseTool]) -> None:
        with self._preparing:
            if tools and not self.server.calls_tools:
                self.router.prepare(tools)
            if self.thread_id and self._restored != self.thread_id:
                self._restored = self.thread_id
                self.server.restore(ANSWER_SLOT, self._thread_cache)

    async def _stream(
        self,
        messages: Sequence[AnyMessage],
        tools: Sequence[BaseTool],
        show: bool,
        arguments: dict[str, Any],
    ) -> AsyncGenerator[AIMessageChunk]:
        await in_thread(self._prepare, tools)
        if not self.server.calls_tools:
            if chunk := await self._instead_of_answer(messages, tools):
                yield chunk
                return
            quiet = {tool.name for tool in tools if trait(tool, "quiet")}
            results = [result for result in _results(messages) if result.name not in quiet]
            if results:
                report("waiting", "reading the results")
            turns = await in_thread(prompt.plain, messages, self.embedder, results)
            messages, tools = cast(list[AnyMessage], convert_to_messages(turns)), ()
        async for chunk in super()._stream(messages, tools, show, arguments):
            yield chunk

    async def _instead_of_answer(
        self, messages: Sequence[AnyMessage], tools: Sequence[BaseTool]
    ) -> AIMessageChunk | None:
        """A tool call, or a result that the model could only garble."""
        notes = messages[-1].response_metadata
        if notes.get("empty"):  # it would make up what the search has not found
            return AIMessageChunk(content=notes.get("material", messages[-1].text))
        if results := _results(messages):
            called = next((t for t in tools if t.name == results[-1].name), None)
            failed = results[-1].status == "error" and not trait(called, "quiet")
            return (
                AIMessageChunk(content=results[-1].text)
                if trait(called, "verbatim") or failed
                else None
            )
        told = [said(m) for m in reversed(messages) if isinstance(m, HumanMessage)]
        # A question about an attachment is answered from it.
        if not tools or "typed" in notes:
            return None
        if len(told) > 1 and any(messages[-2].text == trait(t, "asks") for t in tools):
            told[0] = f"{told[1]} {told[0]}"
        if not (tool := await in_thread(self.router.choose, told, tools)):
            return None
        found: dict[str, Any] | None = find_arguments(tool, told)
        if found is None:
            return AIMessageChunk(content=trait(tool, "asks"))
        if found.get("query") == told[0]:
            found["query"] = standalone_question(messages) or told[0]
        if tool.args and not found:
            schema = convert_to_openai_tool(tool)["function"]["parameters"]
            asked = f"Function {tool.name}: {tool.description}\nIts arguments for: {told[0]}"
            try:
                found = await structured(self, asked, schema)
            except ChatbotError:
                return None
        each = [found]
        for sentence in sentences(told[0])[:10] if trait(tool, "judged_by") else ():
            more = find_arguments(tool, [sentence])
            chosen = await in_thread(self.router.choose, [sentence], tools)
            if more and more not in each and chosen is tool:
                each.append(more)
        calls = [
            tool_call_chunk(name=tool.name, args=json.dumps(arguments), index=number)
            for number, arguments in enumerate(each)
        ]
        return AIMessageChunk(content="", tool_call_chunks=calls)


def _results(messages: Sequence[AnyMessage]) -> list[ToolMessage]:
    """The tool results that the next reply follows."""
    count = next(n for n, m in enumerate(reversed(messages)) if not isinstance(m, ToolMessage))
    return [m for m in messages[len(messages) - count :] if isinstance(m, ToolMessage)]
