"""An MCP server's tools.

LangChain's adapter would lose an argument named `config`, fail on audio, and never reconnect.
"""

import asyncio
import json
import logging
import re
from contextlib import AsyncExitStack
from tempfile import TemporaryFile
from typing import Any

from fastmcp import Client
from fastmcp.client.elicitation import ElicitResult
from fastmcp.client.transports import StdioTransport
from fastmcp.mcp_config import MCPConfig
from langchain_core.tools import BaseTool
from mcp import MCPError, types

from chatbot import limits
from chatbot.errors import ChatbotError, cause
from chatbot.settings import Settings

START_SECONDS, CALL_SECONDS = 30, 300
logging.getLogger("fastmcp").handlers.clear()


class Server:
    """Connects when it is needed, and so again after the server has died or its session expired."""

    def __init__(self, entry: dict[str, Any], settings: Settings) -> None:
        if not entry.keys() & {"command", "url"}:
            raise ChatbotError("it has neither a command nor a url")
        self._entry = {"max_sse_event_size": limits.PAGE_BYTES} | _expanded(entry, settings)
        self._client: Client[Any] | None = None
        self._resources, self._connecting = AsyncExitStack(), asyncio.Lock()

    async def tools(self) -> list[BaseTool]:
        async with asyncio.timeout(START_SECONDS):
            listed = await (await self._connect()).list_tools()
        return [
            Tool(
                server=self,
                called=tool.name,
                name=tool.name,
                description=tool.description or tool.name,
                args_schema=_acceptable(tool.input_schema),
            )
            for tool in listed
        ]

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            result = await (await self._connect()).call_tool_mcp(name, arguments)
        except Exception as error:
            lost = (types.CONNECTION_CLOSED, types.INVALID_REQUEST)
            if isinstance(error, MCPError) and error.code not in lost:
                raise
            await self.close()
            raise ChatbotError(
                f"The connection was lost ({cause(error)}). The next call makes a new one."
            ) from error
        text = "\n".join(map(_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ChatbotError(text)
        return text

    async def close(self) -> None:
        self._client = None
        await asyncio.gather(self._resources.pop_all().aclose(), return_exceptions=True)

    async def _connect(self) -> Client[Any]:
        async with self._connecting, asyncio.timeout(START_SECONDS):
            if self._client is None:
                entry = MCPConfig.from_dict({"mcpServers": {"one": self._entry}}).mcpServers["one"]
                transport = entry.to_transport()
                log = self._resources.enter_context(TemporaryFile("w+", errors="replace"))  # noqa: SIM115
                if isinstance(transport, StdioTransport):
                    # Its log would be written over the prompt, and it must end with the chat.
                    transport.log_file, transport.keep_alive = log, False
                client = Client(transport, timeout=CALL_SECONDS, elicitation_handler=_decline)
                try:
                    self._client = await self._resources.enter_async_context(client)
                except Exception as error:
                    log.seek(0)
                    raise ChatbotError(f"{cause(error)} {log.read()[-300:]}") from error
            return self._client


class Tool(BaseTool):
    server: Server
    called: str  # the server's name for it; `name` may have to differ

    async def _arun(self, /, **arguments: Any) -> str:
        return await self.server.call(self.called, arguments)

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("MCP is asynchronous")


async def _decline(*_: Any) -> Any:
    return ElicitResult(action="decline")


def _expanded(value: Any, settings: Settings) -> Any:
    """With ${NAME} and ${NAME:-default} filled in, so that no token need stand in the file."""

    def fill(match: re.Match[str]) -> str:
        if (found := settings.own(match[1]) or match[2]) is None:
            raise ChatbotError(f"{match[1]} is not set")
        return found

    if isinstance(value, dict):
        return {key: _expanded(inner, settings) for key, inner in value.items()}
    if isinstance(value, list):
        return [_expanded(inner, settings) for inner in value]
    return re.sub(r"\$\{(\w+)(?::-(.*?))?\}", fill, value) if isinstance(value, str) else value


def _acceptable(schema: dict[str, Any]) -> dict[str, Any]:
    """Providers refuse the whole request over one such schema. The server still checks a call."""

    def with_items(part: dict[str, Any]) -> dict[str, Any]:
        return {"items": {}} | part if part.get("type") == "array" else part

    schema = json.loads(json.dumps(schema), object_hook=with_items)
    parts = [part for key in ("oneOf", "anyOf", "allOf") for part in schema.pop(key, [])]
    named = {k: v for part in [*parts, schema] for k, v in part.get("properties", {}).items()}
    kept = {key: value for key, value in schema.items() if key not in ("enum", "not")}
    return kept | {"type": "object", "properties": named}


def _text(block: Any) -> str:
    block = getattr(block, "resource", block)
    if isinstance(block, types.TextContent | types.TextResourceContents):
        return block.text
    return f"[{block.mime_type or 'a file'} {getattr(block, 'uri', 'that cannot be shown')}]"
