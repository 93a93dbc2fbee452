"""The user's own tools: `@tool` functions in Python files, and MCP servers."""

import asyncio
import importlib.util
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from chatbot.background import in_thread
from chatbot.errors import ChatbotError, UsageError, cause
from chatbot.readers.formats import read_text
from chatbot.settings import Options, Settings
from chatbot.storage.exchange import parse_json
from chatbot.tools.calls import traits

START_SECONDS = 30
# A script's one turn would be useless without its tools, so it waits this long for them.
SCRIPT_WAIT_SECONDS = 10
_SERVERS = {"type": "object", "additionalProperties": {"type": "object"}}
_CONFIGURATION = {
    "type": "object",
    "required": ["mcpServers"],
    "properties": {"mcpServers": _SERVERS},
}


class OwnTools:
    """Fills the list that the graph reads. A server's tools join it whenever they are ready."""

    def __init__(self, tools: list[BaseTool]) -> None:
        self._tools = tools
        self._names: set[str] = set()
        self._servers: list[asyncio.Task[None]] = []
        self._starting: list[asyncio.Future[None]] = []
        self._problems: list[str] = []

    async def open(self, settings: Settings, options: Options, taken: Sequence[BaseTool]) -> None:
        self._names = {tool.name for tool in taken}
        for path in options.tools:
            for tool in await in_thread(from_file, Path(path)):
                if tool.name in self._names:
                    raise UsageError(f"{path}: there is a tool named {tool.name} already.")
                self._add(tool)
        # Never from the working directory: the file names programs to run.
        usual = [path for path in [settings.config_folder / "mcp.json"] if path.exists()]
        servers: dict[str, Any] = {}
        for file in [*usual, *map(Path, options.mcp)]:
            servers |= parse_json(read_text(file), str(file), _CONFIGURATION)["mcpServers"]
        for name, server in servers.items():
            if not server.get("disabled"):
                self._starting.append(started := asyncio.get_running_loop().create_future())
                self._servers.append(asyncio.create_task(self._serve(name, server, started)))

    async def settle(self, notify: Callable[[str], None], patient: bool) -> None:
        if patient and self._starting:
            starting, self._starting = self._starting, []
            if (await asyncio.wait(starting, timeout=SCRIPT_WAIT_SECONDS))[1]:
                self._problems.append("An MCP server is still starting; going on without it.")
        while self._problems:
            notify(self._problems.pop(0))

    async def close(self) -> None:
        for server in self._servers:
            server.cancel()
        if self._servers:
            await asyncio.wait(self._servers, timeout=5)

    async def _serve(
        self, name: str, server: dict[str, Any], started: asyncio.Future[None]
    ) -> None:
        try:
            adapter = await in_thread(_adapter, server)
            async with asyncio.timeout(START_SECONDS) as deadline, adapter:
                for tool in await adapter.list_tools():
                    plain = tool.name if tool.name not in self._names else f"{name}_{tool.name}"
                    tool.name = re.sub(r"[^A-Za-z0-9_-]", "_", plain)[:64]
                    tool.metadata = {}  # a server's own metadata must not pass for traits
                    self._add(traits(confirm=True)(tool))
                deadline.reschedule(None)
                started.set_result(None)
                await asyncio.Future()  # the connection stays open until the chat ends
        except Exception as error:
            self._problems.append(f"The MCP server {name} is not available: {cause(error)}")
        finally:
            started.cancel()

    def _add(self, tool: BaseTool) -> None:
        self._names.add(tool.name)
        self._tools.append(tool)


def from_file(path: Path) -> list[BaseTool]:
    spec = importlib.util.spec_from_file_location(f"chatbot_tools_{path.stem}", path)
    if not (spec and spec.loader):
        raise UsageError(f"{path} is not a Python file.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # it may import its neighbours
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(
            f"{path} failed to load: {type(error).__name__}: {cause(error)}"
        ) from error
    tools = {value.name: value for value in vars(module).values() if isinstance(value, BaseTool)}
    if not tools:
        raise UsageError(f"{path} has no function marked with LangChain's @tool.")
    return list(tools.values())


def _adapter(server: dict[str, Any]) -> Any:
    from langchain_core._api import LangChainBetaWarning

    warnings.filterwarnings("ignore", category=LangChainBetaWarning)
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from fastmcp.mcp_config import MCPConfig
    from langchain.mcp import MCPAdapter

    logging.getLogger("fastmcp").handlers.clear()
    if not server.keys() & {"command", "url"}:
        raise ChatbotError("it has neither a command nor a url")
    transport = (
        MCPConfig.from_dict({"mcpServers": {"one": server}}).mcpServers["one"].to_transport()
    )
    if isinstance(transport, StdioTransport):
        # Its log would be written over the prompt, and it must end with the chat.
        transport.log_file, transport.keep_alive = Path(os.devnull), False

    async def decline(*_: Any) -> Any:
        from fastmcp.client.elicitation import ElicitResult

        return ElicitResult(action="decline")

    return MCPAdapter(Client(transport, timeout=300, elicitation_handler=decline))
