"""The tools of `chat --workspace`."""

from langchain_core.tools import BaseTool, tool
from langgraph.func import task

from chatbot import limits
from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.events import Progress, report
from chatbot.readers.formats import read_bytes, source_text
from chatbot.settings import Settings
from chatbot.text import escaped
from chatbot.tools.calls import require_approval, traits
from chatbot.workspace import changes, shell
from chatbot.workspace.changes import Undo
from chatbot.workspace.folder import Folder

READ_CHARACTERS, OUTPUT_CHARACTERS, COMMAND_SECONDS = 24_000, 12_000, 120


def workspace_tools(root: str, settings: Settings) -> list[BaseTool]:
    folder = Folder(root, settings)
    return [*_reading(folder), *_changing(folder), _command(folder, settings)]


def _reading(folder: Folder) -> list[BaseTool]:
    @traits(status="listing the files", needs_context=("path",))
    @tool
    def list_files(path: str = ".") -> str:
        """List the files of the user's project, or of one of its folders."""
        return folder.listing(path)

    @traits(status="searching the files: {query}", takes_words=True, needs_context=("path",))
    @tool
    def search_files(query: str, path: str = ".") -> str:
        """Find the lines of the project's files that hold all of some words. They are no regular
        expressions, and letter case does not count."""
        return folder.search(query, path)

    @traits(
        status="reading {path}",
        takes_words=True,
        needs_context=("first_line",),
        example_calls={"what does main.c do": {"path": "main.c"}},
    )
    @tool(response_format="content_and_artifact")
    async def read_file(path: str, first_line: int = 1) -> tuple[str, list[str]]:
        """Read a file of the project. A long one comes in parts."""
        file = folder.resolve(path)
        text = await in_thread(lambda: source_text(read_bytes(file, limits.TEXT_BYTES), path))
        rest = text.split("\n", max(0, first_line - 1))[-1]
        if len(rest) > READ_CHARACTERS:
            part = rest[:READ_CHARACTERS].rpartition("\n")[0] or rest[:READ_CHARACTERS]
            following = max(1, first_line) + part.count("\n") + 1
            rest = f"{part}\n[The file goes on with first_line={following}.]"
        return rest or "The file has no text.", [folder.name(file)]

    return [list_files, search_files, read_file]


def _changing(folder: Folder) -> list[BaseTool]:
    ours: set[tuple[str, str]] = set()  # digests of a file before and after approved edits

    @task
    async def proposal(path: str, old: str | None, new: str) -> list[str]:
        """A task's result is checkpointed, so this is the file as the user was shown it."""
        change = await in_thread(changes.plan, folder.resolve(path), old, new)
        return [str(change.path), changes.digest(change.before), await in_thread(change.diff)]

    async def change_file(action: str, path: str, old: str | None, new: str) -> tuple[str, Undo]:
        target, shown, diff = await proposal(path, old, new)
        file = folder.resolve(target)
        require_approval(action, {"path": folder.name(file), "diff": diff}, routine=True)
        # Nothing is awaited from here on: another call of the same reply may edit this file too.
        now = changes.digest(changes.content(file))
        if str(file) != target or (now != shown and (old is None or (shown, now) not in ours)):
            raise ChatbotError(f"{path} has changed since it was shown, so nothing was written.")
        undo = changes.plan(file, old, new).make()
        ours.add((shown, undo["after"]))
        return f"{folder.name(file)} is written.", undo

    @traits(status="editing {path}", confirm=False, verbatim=True)
    @tool(response_format="content_and_artifact")
    async def edit_file(path: str, old: str, new: str) -> tuple[str, Undo]:
        """Change a file of the project. `old` must stand in it exactly once, and becomes `new`.
        The user approves first."""
        return await change_file("edit_file", path, old, new)

    @traits(status="writing {path}", confirm=False, verbatim=True)
    @tool(response_format="content_and_artifact")
    async def write_file(path: str, text: str) -> tuple[str, Undo]:
        """Create a file in the project, or replace all of its text. The user approves first."""
        return await change_file("write_file", path, None, text)

    return [edit_file, write_file]


def _command(folder: Folder, settings: Settings) -> BaseTool:
    @traits(status="running {command}", confirm=False)
    @tool
    async def run_command(command: str) -> str:
        """Run a shell command in the project's folder, such as its tests. The user approves
        first. It gets no input, and has a time limit."""
        if escaped(command) != command:
            raise ChatbotError("The command holds characters that the user could not be shown.")
        details = {"command": command, "in": str(folder.root)}
        require_approval("run_command", details, routine=True, each_time=True)
        report(Progress(f"running {command}"))
        return await shell.run(
            command,
            characters=OUTPUT_CHARACTERS,
            folder=folder.root,
            environment=shell.without_keys(settings),
            seconds=settings.number("CHATBOT_COMMAND_TIMEOUT") or COMMAND_SECONDS,
        )

    return run_command
