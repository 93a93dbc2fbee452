"""The user's own tools: `@tool` functions in Python files, and MCP servers."""

import asyncio
import importlib.util
import re
import sys
import time
from contextlib import AsyncExitStack
from importlib import import_module
from itertools import chain, count
from pathlib import Path

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from chatbot.assistant.mcp_files import Entry, read_servers
from chatbot.background import in_thread
from chatbot.errors import UsageError, cause
from chatbot.events import Status, report
from chatbot.options import Options
from chatbot.settings import Settings
from chatbot.tools.calls import traits

# A script's one turn would be useless without its tools, so it waits this long for them.
SCRIPT_WAIT_SECONDS = 10
INSTRUCTIONS = "\n\nThe MCP server {name}, not the user, says this about all its tools: {text}"


class OwnTools:
    """Fills the list that the graph reads. A server's tools join it whenever they are ready."""

    def __init__(self, tools: list[BaseTool], settings: Settings, options: Options) -> None:
        self._tools, self._settings, self._options = tools, settings, options
        self._names = {tool.name for tool in tools}
        self._servers = AsyncExitStack()
        self._starting: list[asyncio.Task[None]] = []
        self._waited = False
        self._logging_in: set[str] = set()
        self._notices: list[str] = []

    async def open(self) -> None:
        settings, options = self._settings, self._options
        for path in options.tools:
            for tool in await in_thread(from_file, Path(path)):
                if tool.name in self._names:
                    raise UsageError(f"{path}: there is a tool named {tool.name} already.")
                self._add(tool)
        # Never from the working directory: the file names programs to run.
        usual = [path for path in [settings.config_folder / "mcp.json"] if path.exists()]
        entries: dict[str, Entry] = {}
        for file in [*usual, *map(Path, options.mcp)]:
            entries |= read_servers(file)
        self._starting = [
            asyncio.create_task(self._start(name, entry, settings))
            for name, entry in entries.items()
            if not entry.written.get("disabled")
        ]

    async def settle(self, patient: bool) -> None:
        deadline = time.monotonic() + SCRIPT_WAIT_SECONDS
        waiting = patient and not self._waited
        self._waited |= patient
        while waiting and not all(task.done() for task in self._starting):
            if time.monotonic() > deadline and not self._logging_in:  # a login has its own
                self._notices.append("An MCP server is still starting; going on without it.")
                break
            self._report()
            await asyncio.wait(self._starting, timeout=0.2)
        self._report()

    def _report(self) -> None:
        """Only during a turn: at other times the line would be written over the prompt."""
        while self._notices:
            report(Status(self._notices.pop(0)))

    async def close(self) -> None:
        for task in self._starting:
            task.cancel()
        await asyncio.wait(
            [*self._starting, asyncio.create_task(self._servers.aclose())], timeout=5
        )

    async def _start(self, name: str, entry: Entry, settings: Settings) -> None:
        login = f"Log in to the MCP server {name} in your browser: "

        def announce(address: str) -> None:
            self._logging_in.add(name)
            self._notices.append(login + address)

        try:
            mcp = await in_thread(import_module, "chatbot.assistant.mcp")
            server = mcp.Connection(entry.resolve(settings), settings, announce)
            self._servers.push_async_callback(server.close)
            tools = await server.tools()
        except Exception as error:
            self._notices.append(f"The MCP server {name} is not available: {cause(error)}")
            return
        finally:
            self._logging_in.discard(name)
            self._notices = [line for line in self._notices if not line.startswith(login)]
        instructions = server.instructions
        for tool in tools:
            try:
                convert_to_openai_tool(tool)
            except Exception as error:
                self._notices.append(f"{name}'s tool {tool.name} has a bad schema: {cause(error)}")
                continue
            names = chain([tool.name], (f"{name[:30]}{n or ''}_{tool.name}" for n in count()))
            allowed = (re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:64] for wanted in names)
            tool.name = next(free for free in allowed if free not in self._names)
            if instructions:  # beside its tools, not in the system prompt: they are not the user's
                tool.description += INSTRUCTIONS.format(name=name, text=instructions)
                instructions = ""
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
