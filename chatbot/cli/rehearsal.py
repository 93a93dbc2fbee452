"""A turn in each protocol that reaches no server and no file.

Libraries import and build much during their first request. A warm start finds that done.
"""

import asyncio
import json
import os
from importlib import import_module
from typing import Any
from unittest.mock import patch

import httpx2

from chatbot.engine.session import Session
from chatbot.options import Options
from chatbot.settings import Settings
from chatbot.storage.database import Database
from chatbot.storage.threads import Threads

ALSO_IMPORTED = """
    chatbot.cli.conversation chatbot.trust chatbot.terminal.approvals chatbot.terminal.prompt
    chatbot.terminal.markdown.stream chatbot.models.providers.ollama chatbot.models.listing
    chatbot.models.embedded.backend filelock genai_prices.data httpcore httpcore2._backends.anyio
    anyio._backends._asyncio trafilatura markdownify jsonschema langchain_text_splitters"""
_USAGE = {"usage": {"input_tokens": 1, "output_tokens": 1}}
_MESSAGE = {"id": "1", "type": "message", "role": "assistant", "content": [], "model": "m"}
_RESPONSE = {"id": "1", "output": [_MESSAGE], "status": "completed"} | _USAGE
_PLACE = {"index": 0, "output_index": 0, "content_index": 0}
STREAMS: dict[str, list[dict[str, Any]]] = {
    "completions": [{"choices": [{"delta": {"content": "."}, "finish_reason": "stop"}]}],
    "responses": [
        {"type": "response.created", "response": _RESPONSE},
        {"type": "response.output_item.added", "item": _MESSAGE} | _PLACE,
        {"type": "response.output_text.delta", "delta": "."} | _PLACE,
        {"type": "response.completed", "response": _RESPONSE},
    ],
    "messages": [
        {"type": "message_start", "message": _MESSAGE | _USAGE},
        {"type": "content_block_start", "content_block": {"type": "text", "text": ""}} | _PLACE,
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "."}} | _PLACE,
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | _USAGE,
        {"type": "message_stop"},
    ],
}


def rehearse() -> None:
    for name in ALSO_IMPORTED.split():
        import_module(name)
    nowhere = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"), "http://localhost")
    for model, api in (("openai", "chat"), ("openai", "responses"), ("anthropic", "")):
        with (
            patch.dict(os.environ, nowhere, CHATBOT_HOME=os.devnull, CHATBOT_OPENAI_API=api),
            patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", _answer),
        ):
            asyncio.run(_turn(model))


async def _turn(model: str) -> None:
    session = Session(Settings(), Database(), Threads(Database()), Options(model=model))
    session.open("chat")
    await (await session.run()).send({"role": "user", "content": "."})
    await session.close()


async def _answer(_: object, request: httpx2.Request) -> httpx2.Response:
    events = STREAMS[request.url.path.rpartition("/")[2]]
    text = "".join(f"event: {e.get('type', '')}\ndata: {json.dumps(e)}\n\n" for e in events)
    return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})
