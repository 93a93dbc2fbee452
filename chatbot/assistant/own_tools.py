"""The user's own tools: `@tool` functions in Python files, and MCP servers."""

import asyncio
import importlib.util
import re
import sys
from contextlib import AsyncExitStack
from importlib import import_module
from itertools import chain, count
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from chatbot.background import in_thread
from chatbot.errors import UsageError, cause
from chatbot.events import Status, report
from chatbot.readers.formats import read_text
from chatbot.settings import Options, Settings
from chatbot.storage.exchange import parse_json
from chatbot.tools.calls import traits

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

    def __init__(self, tools: list[BaseTool], settings: Settings, options: Options) -> None:
        self._tools, self._settings, self._options = tools, settings, options
        self._names = {tool.name for tool in tools}
        self._servers = AsyncExitStack()
        self._starting: list[asyncio.Task[None]] = []
        self._waited = False
        self._problems: list[str] = []

    async def open(self) -> None:
        settings, options = self._settings, self._options
        for path in options.tools:
            for tool in await in_thread(from_file, Path(path)):
                if tool.name in self._names:
                    raise UsageError(f"{path}: there is a tool named {tool.name} already.")
                self._add(tool)
        # Never from the working directory: the file names programs to run.
        usual = [path for path in [settings.config_folder / "mcp.json"] if path.exists()]
        entries: dict[str, Any] = {}
        for file in [*usual, *map(Path, options.mcp)]:
            entries |= parse_json(read_text(file), str(file), _CONFIGURATION)["mcpServers"]
        self._starting = [
            asyncio.create_task(self._start(name, entry, settings))
            for name, entry in entries.items()
            if not entry.get("disabled")
        ]

    async def settle(self, patient: bool) -> None:
        if patient and self._starting and not self._waited:
            self._waited = True
            if (await asyncio.wait(self._starting, timeout=SCRIPT_WAIT_SECONDS))[1]:
                self._problems.append("An MCP server is still starting; going on without it.")
        while self._problems:
            report(Status(self._problems.pop(0)))

    async def close(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.wait(
            [*self._starting, asyncio.create_task(self._servers.aclose())], timeout=5
        )

    async def _start(self, name: str, entry: dict[str, Any], settings: Settings) -> None:
        try:
            server = (await in_thread(import_module, "chatbot.assistant.mcp")).Server(
                entry, settings
            )
            self._servers.push_async_callback(server.close)
            tools = await server.tools()
        except Exception as error:
            self._problems.append(f"The MCP server {name} is not available: {cause(error)}")
            return
        for tool in tools:
            try:
                convert_to_openai_tool(tool)
            except Exception as error:
                self._problems.append(f"{name}'s tool {tool.name} has a bad schema: {cause(error)}")
                continue
            names = chain([tool.name], (f"{name[:30]}{n or ''}_{tool.name}" for n in count()))
            allowed = (re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:64] for wanted in names)
            tool.name = next(free for free in allowed if free not in self._names)
            self._add(traits(confirm=True)(tool))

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
