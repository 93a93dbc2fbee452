"""An MCP server's tools.

LangChain's adapter would lose an argument named `config`, fail on audio, and never reconnect.
"""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryFile
from typing import Any

import httpx2
from fastmcp import Client
from fastmcp.client.elicitation import ElicitResult
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from fastmcp.mcp_config import MCPConfig
from langchain_core.tools import BaseTool
from mcp import MCPError, types

from chatbot import limits
from chatbot.assistant.mcp_login import LOGIN_SECONDS, Login
from chatbot.errors import ChatbotError, cause
from chatbot.settings import Settings
from chatbot.text import one_line
from chatbot.transport import async_client

START_SECONDS, CALL_SECONDS = 30, 300
LONGEST_INSTRUCTIONS = 2_000
logging.getLogger("fastmcp").handlers.clear()


class Connection:
    """Connects when it is needed, and so again after the server has died or its session expired."""

    def __init__(
        self, entry: dict[str, Any], settings: Settings, announce_login: Callable[[str], None]
    ) -> None:
        self._entry = {"max_sse_event_size": limits.PAGE_BYTES} | entry
        self._announce_login, self.instructions = announce_login, ""
        auth = {} if entry.get("auth") == "oauth" else entry.get("auth", {})
        has_token = isinstance(auth, str) or "authorization" in map(
            str.lower, entry.get("headers", {})
        )
        if "url" in entry and not has_token:
            folder = settings.config_folder / "mcp-logins"
            self._entry["auth"] = Login(entry["url"], auth, folder, self._await_login)
        self._refused = False
        self._client: Client[Any] | None = None
        self._resources, self._connecting = AsyncExitStack(), asyncio.Lock()

    async def tools(self) -> list[BaseTool]:
        client = await self._connect()
        async with asyncio.timeout(START_SECONDS) as self._deadline:
            listed = await client.list_tools()
        self.instructions = one_line(client.instructions or "", LONGEST_INSTRUCTIONS)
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

    def _await_login(self, address: str) -> None:
        with suppress(RuntimeError):  # no deadline runs when a call is what needs the login
            self._deadline.reschedule(asyncio.get_running_loop().time() + LOGIN_SECONDS + 5)
        self._announce_login(address)

    def _http(self, **arguments: Any) -> httpx2.AsyncClient:
        async def note(response: httpx2.Response) -> None:
            """The library's error does not tell the status."""
            self._refused |= response.status_code in (401, 403)

        self._refused = False
        return async_client(**arguments, event_hooks={"response": [note]})

    async def _connect(self) -> Client[Any]:
        async with self._connecting, asyncio.timeout(START_SECONDS) as self._deadline:
            if self._client is None:
                entry = MCPConfig.from_dict({"mcpServers": {"one": self._entry}}).mcpServers["one"]
                transport = entry.to_transport()
                log = self._resources.enter_context(TemporaryFile("w+", errors="replace"))  # noqa: SIM115
                if isinstance(transport, StdioTransport):
                    # Its log would be written over the prompt, and it must end with the chat.
                    transport.log_file, transport.keep_alive = log, False
                elif isinstance(transport, SSETransport | StreamableHttpTransport):
                    transport.httpx_client_factory = self._http  # type: ignore[assignment]
                client = Client(transport, timeout=CALL_SECONDS, elicitation_handler=_decline)
                try:
                    self._client = await self._resources.enter_async_context(client)
                except Exception as error:
                    log.seek(0)
                    why = cause(error).removeprefix("Client failed to connect: ")
                    if self._refused and not isinstance(error.__cause__, ChatbotError):
                        why = f"it wants a login or a valid token in `headers` ({one_line(why)})."
                    raise ChatbotError(f"{why} {log.read()[-300:]}") from error
            return self._client


class Tool(BaseTool):
    server: Connection
    called: str  # the server's name for it; `name` may have to differ

    async def _arun(self, /, **arguments: Any) -> str:
        return await self.server.call(self.called, arguments)

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("MCP is asynchronous")


async def _decline(*_: Any) -> Any:
    return ElicitResult(action="decline")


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
