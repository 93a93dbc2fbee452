"""The thread that a command works on, its model, and the run that loads while the user types."""

import asyncio
import json
import shlex
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

from chatbot.background import in_thread, start_collecting
from chatbot.errors import ChatbotError, Interrupted, UsageError
from chatbot.models.choice import EMBEDDED, Choice, choose, elsewhere, restore
from chatbot.settings import Options, Settings
from chatbot.stages import STAGES
from chatbot.storage.database import Database
from chatbot.storage.threads import Thread, Threads
from chatbot.terminal.approvals import Reviewer
from chatbot.terminal.screen import Screen

if TYPE_CHECKING:
    from chatbot.terminal.run import Run


def related(stage: str) -> list[str]:
    """The stages whose threads one command can go on with."""
    families = [["chat", "memory"], ["research", "research:quick"]]
    return next((family for family in families if stage in family), [stage])


@dataclass
class Session:
    settings: Settings
    screen: Screen
    home: Database
    threads: Threads
    options: Options
    interactive: bool = False
    trace: bool = False
    thread: Thread = field(init=False)
    choice: Choice = field(init=False)

    def __post_init__(self) -> None:
        self.reviewer = Reviewer(self.screen, self.options.yes)
        self._claim: ExitStack | None = None
        self._loading: asyncio.Task[Run] | None = None
        self._run: Run | None = None

    @property
    def saved(self) -> bool:
        return self.threads.database.name != ":memory:"

    @property
    def model_is_ready(self) -> bool:
        return self.choice.provider != "local" or self.choice.model_file(self.settings).exists()

    def open(self, stage: str, name: str | None = None, latest: bool = False) -> None:
        """Take up the named thread, the latest one, or a new one."""
        thread = self.threads.find(name) if name is not None else None
        if latest:
            held_here = self.interactive and self.threads.recent(1, related(stage), True)
            thread = next(iter(held_here or self.threads.recent(1, related(stage), own=True)), None)
            if not thread:
                self.screen.note("There is no earlier thread, so this is a new one.")
        self.hold(
            thread or (Thread(stage) if name is None else Thread(stage, name)), stage, not thread
        )

    def hold(self, thread: Thread, stage: str, new: bool = False) -> None:
        """Options win over what the thread has kept, and that over the settings."""
        if thread.stage not in related(stage):
            command = STAGES[thread.stage].command
            raise UsageError(f"The thread {thread.name} belongs to `chatbot {command}`.")
        if self.options.model or not thread.model:
            choice = choose(self.settings, self.options.model)
        else:
            choice = restore(self.settings, thread.model, thread.endpoint)
            if not new and (usual := elsewhere(self.settings, choice)):
                self.screen.note(
                    f"The thread {thread.name} goes to {choice.endpoint or choice.place}, as "
                    f"before. Today's setting is {usual}; -m or /model moves it."
                )
        claim = self.threads.claim(self.threads.create(thread) if new else thread)
        self._release()
        self.thread, self.choice, self._claim = thread, choice, claim
        if self.options.system is None:
            self.options.system = thread.system
        if thread.stage.startswith("research"):
            self.options.adopt(thread.run_options)
        elif thread.pending and self.interactive:
            self.options.adopt(thread.run_options | {"as_json": False, "schema": None})

    def remember_settings(self, sending: bool = True) -> None:
        """What a thread keeps, written with each message. A new message ends any pause."""
        self.threads.update(
            self.thread,
            model=self.choice.name,
            endpoint=self.choice.endpoint,
            # Until the new model is sent the thread, it is as private as it was.
            audience=self.choice.audience if sending else self.thread.audience,
            system=self.options.system,
            interactive=int(self.thread.interactive or self.interactive),
            options=json.dumps(asdict(self.options)),
            imported=0,
        )
        self.threads.set_waiting(self.thread, [])

    def introduce(self) -> None:
        """The opening line; outside a terminal, only that a download is coming."""
        choice = self.choice
        if self.interactive:
            thread = f" · thread {self.thread.name}" if self.saved else ""
            self.screen.note(
                f"{self.thread.stage} · {choice.model} on {choice.place}{thread} · /help"
            )
        default = choice.name == f"local:{EMBEDDED}"
        if not self.model_is_ready:
            size = " (3.4 GB; 1.0 GB is kept)" if default else ""
            self.screen.note(f"The first message downloads {choice.model}{size}.")
        if default and (self.interactive or not self.model_is_ready):
            self.screen.prose(
                "It is a small model and is often wrong. For a better one, set OPENAI_API_KEY or "
                "ANTHROPIC_API_KEY in the environment or in "
                f"{self.settings.config_folder / '.env'}."
            )

    def how_to_resume(self) -> str | None:
        if not (self.saved and self.thread.length):
            return None
        command = STAGES[self.thread.stage].command
        # A research run keeps its options. A conversation takes them anew each time.
        limits = [] if command == "research" else ["no_web", "no_tools", "confirm_tools"]
        flags = [f" --{name.replace('_', '-')}" for name in limits if getattr(self.options, name)]
        flags += [" --database URL"] if self.threads.database is not self.home else []
        name = shlex.quote(self.thread.name)
        return f"Resume with: chatbot {command} --thread {name}{''.join(flags)}"

    async def run(self) -> "Run":
        """The loaded graph. Ctrl-C stops the waiting, not the loading."""
        if self._loading is None:
            self._loading = asyncio.create_task(self._load())
        return await asyncio.shield(self._loading)

    async def close(self) -> None:
        await self.unload()
        self._release()

    async def _load(self) -> "Run":
        module = await in_thread(import_module, "chatbot.terminal.run")
        previous = self._run
        run = self._run = await in_thread(module.Run, self)
        if previous:
            run.take_over(previous)
        await run.open()
        if self.model_is_ready and self.thread.stage != "support:refund":
            run.model.preload().add_done_callback(lambda _: start_collecting())
        else:
            start_collecting()
        return run  # type: ignore[no-any-return]

    async def unload(self) -> None:
        """Before a change of thread or model. The next turn loads the graph again."""
        loading, self._loading = self._loading, None
        if loading:
            loading.cancel()
            await asyncio.gather(loading, return_exceptions=True)
            if self._run:
                await self._run.close()

    def _release(self) -> None:
        claim, self._claim = self._claim, None
        if not claim:
            return
        with claim, suppress(ChatbotError, Interrupted):
            if not self.thread.length:
                self.threads.delete(self.thread)
            elif not (self.thread.pending or STAGES[self.thread.stage].durable):
                # The transcript has it all, and a second copy would double the file.
                self.threads.database.drop_checkpoints(self.thread.id)
