"""A stage's graph on one thread: what it does is written to the transcript as it happens."""

import asyncio
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.types import Command

from chatbot.background import in_thread
from chatbot.errors import ChatbotError, TooLong
from chatbot.models.failures import Refused, Withheld
from chatbot.models.tokens import tokens
from chatbot.nodes.compact import summarise, window
from chatbot.nodes.messages import from_record, to_record
from chatbot.nodes.services import Services
from chatbot.nodes.state import Conversation
from chatbot.stages import STAGES
from chatbot.storage.threads import Record
from chatbot.terminal.approvals import Decision, still_waiting
from chatbot.terminal.driver import Driver
from chatbot.tools.own import OwnTools

if TYPE_CHECKING:
    from chatbot.terminal.session import Session


@dataclass
class Turn:
    answer: str = ""
    sources: list[str] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    cut_off: bool = False
    ended: bool = False  # the graph has reached its end


class Run:
    def __init__(self, session: "Session") -> None:
        self.session, self.screen = session, session.screen
        self.threads, self.thread = session.threads, session.thread
        self.stage = STAGES[self.thread.stage]
        self.config: Any = {"configurable": {"thread_id": self.thread.id}}
        self.services = Services(
            session.settings,
            session.options,
            session.choice,
            session.home,
            self.threads.database,
            self.thread.id,
        )
        self.services.summarised = lambda: [
            from_record(r) for r in self.threads.messages(self.thread)[: self.thread.window_start]
        ]
        self.model = self.services.model
        self.model.thread_id = self.thread.id if session.saved else ""
        self.own_tools = OwnTools(self.services.own_tools)
        self.driver = Driver(self.screen, session.trace)
        self.driver.on_update = self._record
        self.driver.tokens_spent = lambda: sum(self.model.spent.values())
        # Whether the checkpoint matches the transcript. If not, it is rebuilt from it.
        self.in_step = False
        self._iteration = 0
        self._turn = Turn()
        self._resources = AsyncExitStack()

    async def open(self) -> None:
        session = self.session
        checkpointer = self.threads.database.checkpointer()
        self.services.checkpointer = await self._resources.enter_async_context(checkpointer)
        self.graph = await in_thread(self.stage.build, self.services)
        if self.thread.stage == "chat" and not session.options.no_tools:
            self._resources.push_async_callback(self.own_tools.close)
            await self.own_tools.open(session.settings, session.options, self.services.stage_tools)

    async def close(self) -> None:
        await self._resources.aclose()
        await in_thread(self.model.close)

    def take_over(self, previous: "Run") -> None:
        """After a change of thread or model: caps keep counting, and a loaded model stays."""
        if previous.model.choice == self.model.choice:
            previous.model.thread_id = self.model.thread_id
            self.model = self.services.model = previous.model
        else:
            previous.model.release()
        self.model.spent, self._iteration = previous.model.spent, previous._iteration

    def undo(self) -> Record:
        self.in_step = False
        return self.threads.undo(self.thread)

    @contextmanager
    def retrying(self) -> Iterator[Record]:
        """Yields the last turn's message. The old answer comes back if no new one is finished."""
        start = self.threads.turn_start(self.thread)
        before = self.threads.messages(self.thread, start)
        message = self.undo()
        try:
            yield message
        except BaseException:
            if len(before) > 1 and not self.thread.pending:
                with self.threads.database.transaction():
                    if self.thread.length > start:
                        self.undo()
                    self.threads.append(self.thread, before)
                self.screen.note("The earlier answer stays.")
            raise

    async def window_use(self) -> tuple[int, int]:
        return tokens(self.stored_state()["messages"]), await window(self.services)

    async def use_idle_time(self) -> None:
        """While the user types. Whatever fails here is reported when it is needed."""
        with suppress(ChatbotError):
            if self.model.small and self.session.model_is_ready and self.services.warm_up:
                await self.services.warm_up(self.stored_state())
            await asyncio.sleep(2)
            if self.session.saved and self.services.embedder.downloaded and not self.stage.durable:
                while await in_thread(self.services.recall.catch_up_a_little):
                    await asyncio.sleep(0.05)

    def stored_state(self) -> Conversation:
        records = self.threads.messages(self.thread, self.thread.window_start)
        return {"messages": [from_record(r) for r in records], "summary": self.thread.summary}

    async def send(self, record: Record) -> Turn:
        """One turn of a conversation."""
        size = tokens([message := from_record(record)])
        with self.screen.busy(self.model.progress):
            await self._check(record, size)
            await self.own_tools.settle(self.screen.note, patient=not self.session.interactive)
        with self.threads.database.transaction():
            self.threads.append(self.thread, [record])
            self.session.remember_settings()
            if not self.in_step:
                self.threads.database.drop_checkpoints(self.thread.id)
        given = (
            {"messages": [message]}
            if self.in_step
            else {**self.stored_state(), "iteration": self._iteration}
        )
        length = self.thread.length
        try:
            return await self.advance(given)
        except (TooLong, Refused, Withheld) as error:
            # A message that the model cannot take would make every later turn fail too.
            acted = any("tool_calls" in r for r in self.threads.messages(self.thread, length))
            if acted or (isinstance(error, Refused) and "images" not in record):
                raise
            self.threads.undo(self.thread)
            raise ChatbotError(
                f"{error} The message, of about {size:,} tokens, is not kept in the thread."
            ) from error

    async def resume(self, decisions: dict[str, Decision]) -> Turn:
        """Go on with a paused run. What `decisions` leaves open is asked."""
        await self.own_tools.settle(self.screen.note, patient=True)
        return await self.advance(Command(resume=decisions or await self._decisions()))

    async def advance(self, given: Any) -> Turn:
        turn = self._turn = Turn()
        before = dict(self.model.spent)
        while await self._run(given):
            given = Command(resume=await self._decisions())
        turn.usage = {key: spent - before[key] for key, spent in self.model.spent.items()}
        return turn

    async def compact(self) -> bool:
        with self.screen.busy("summarising earlier turns"):
            update = await summarise(self.services, self.stored_state(), keep=0)
        self._record(update)
        self.in_step = False
        return bool(update)

    async def _check(self, record: Record, size: int) -> None:
        name, loading = self.session.choice.name, self.model.preload()
        while not loading.done():
            self.screen.waiting(self.model.progress)
            await asyncio.wait([asyncio.wrap_future(loading)], timeout=0.1)
        loading.result()
        if size > (context := await self.model.context() or size):
            raise ChatbotError(
                f"The message has about {size:,} tokens, and {name} takes {context:,}. "
                "Send a part of it, or ask with `chatbot rag --docs FILE`."
            )
        if "images" in record and not await self.model.sees_images():
            raise ChatbotError(f"{name} cannot see images. Choose another model with -m or /model.")

    async def _run(self, given: Any) -> bool:
        """Returns whether the graph now waits for approvals."""
        database, self.in_step = self.threads.database, False
        requests: list[dict[str, Any]] = []
        try:
            pauses = await self.driver.run(
                self.graph, given, self.config, durable=self.stage.durable
            )
            requests = [{"id": p.id, **p.value} for p in pauses if p.value["kind"] == "approval"]
            self._turn.ended, self.in_step = not pauses, not requests
        except database.errors as error:
            if isinstance(error, OSError):  # a closed pipe, not the database
                raise
            raise database.failure(error) from error
        finally:
            options, decided = asdict(self.session.options), getattr(given, "resume", ())
            with database.transaction():
                if text := "".join(self.driver.partial):
                    self.threads.append(
                        self.thread, [{"role": "assistant", "content": text, "cut_off": True}]
                    )
                self.threads.set_waiting(self.thread, requests, options, decided)
                database.drop_checkpoints(self.thread.id, keep_latest=True)
        return bool(requests)

    async def _decisions(self) -> dict[str, Decision]:
        requests, decisions = self.thread.paused["requests"], {}
        for request in requests:
            if decision := await self.session.reviewer.decide(request):
                decisions[request["id"]] = decision
            elif not self.session.saved:
                decisions[request["id"]] = {"approved": False, "reason": "nobody approved it"}
        if not decisions:
            raise still_waiting(self.thread, self.threads.database.shared)
        return decisions

    def _record(self, update: dict[str, Any]) -> None:
        messages = update.get("messages", [])
        records = [to_record(m) for m in messages if isinstance(m, AIMessage | ToolMessage)]
        self._iteration = update.get("iteration", self._iteration)
        if not messages:
            return
        with self.threads.database.transaction():
            self.threads.append(self.thread, records)
            if removed := [str(m.id) for m in messages if isinstance(m, RemoveMessage)]:
                self.threads.summarise(self.thread, update["summary"], removed[-1])
        turn = self._turn
        for record in records:
            turn.sources = list(dict.fromkeys([*turn.sources, *record.get("sources", [])]))
            if record["role"] == "assistant":
                turn.answer, turn.cut_off = record["content"], "cut_off" in record
                self.driver.partial.clear()
