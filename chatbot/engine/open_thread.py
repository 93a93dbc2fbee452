"""The thread that a command works on, with its model and options."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any

from chatbot.engine.approvals import Approver
from chatbot.engine.catalogue import STAGES, Stage, related
from chatbot.errors import ChatbotError, Interrupted, UsageError
from chatbot.models.choice import Choice, choose, elsewhere, restore
from chatbot.options import Options
from chatbot.settings import Settings
from chatbot.storage.database import Database
from chatbot.storage.threads import Thread, Threads


@dataclass
class OpenThread:
    """Holds one thread at a time against other processes."""

    settings: Settings
    home: Database
    threads: Threads
    options: Options
    approver: Approver | None = None
    notify: Callable[[str], object] = str
    interactive: bool = False
    trace: bool = False
    more_tools: Sequence[Any] = ()
    thread: Thread = field(init=False)
    choice: Choice = field(init=False)

    def __post_init__(self) -> None:
        self._claim: ExitStack | None = None

    @property
    def saved(self) -> bool:
        return self.threads.database.name != ":memory:"

    @property
    def stage(self) -> Stage:
        return STAGES[self.thread.stage]

    @property
    def model_is_ready(self) -> bool:
        return self.choice.is_downloaded(self.settings)

    def open(self, stage: str, name: str | None = None, latest: bool = False) -> None:
        """Take up the named thread, the latest one, or a new one."""
        thread = self.threads.find(name) if name is not None else None
        if latest:
            stages = related(stage)
            found = self.threads.recent(1, stages, interactive=True) if self.interactive else []
            thread = next(iter(found or self.threads.recent(1, stages, own=True)), None)
            if not thread:
                self.notify("There is no earlier thread, so this is a new one.")
        if thread:
            self.hold(thread, stage)
        else:
            self.hold(Thread(stage) if name is None else Thread(stage, name), stage, new=True)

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
                self.notify(
                    f"The thread {thread.name} goes to {choice.endpoint or choice.place}, as "
                    f"before. Today's setting is {usual}; -m or /model moves it."
                )
        claim = self.threads.claim(self.threads.create(thread) if new else thread)
        self.release()
        self.thread, self.choice, self._claim = thread, choice, claim
        options, kept = self.options, thread.run_options
        if options.system is None:
            options.system, options.role_tuning = thread.system, kept.get("role_tuning")
        options.tuning = (kept.get("tuning") or {}) | (options.tuning or {})
        if self.stage.workflow:
            self.options.adopt(thread.run_options)
        elif thread.pending and self.interactive:
            self.options.adopt(
                thread.run_options | {"as_json": False, "extract": False, "schema": None}
            )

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

    def release(self) -> None:
        claim, self._claim = self._claim, None
        if not claim:
            return
        with claim, suppress(ChatbotError, Interrupted):
            if not self.thread.length:
                self.threads.delete(self.thread)
            elif not (self.thread.pending or self.stage.durable):
                # The transcript has it all, and a second copy would double the file.
                self.threads.database.drop_checkpoints(self.thread.id)
