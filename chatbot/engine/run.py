"""A stage's graph on one thread: what it does is written to the transcript as it happens."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage
from langgraph.types import Command

from chatbot.background import in_thread
from chatbot.engine.approvals import Decision, still_waiting
from chatbot.engine.graphs import run_graph
from chatbot.engine.open_thread import OpenThread
from chatbot.engine.records import from_record, to_record
from chatbot.engine.resources import Program, Resources
from chatbot.errors import ChatbotError, TooLong
from chatbot.events import Event, Retracted, Status, Text, listening, report
from chatbot.models.chat_model import ChatModel, backend_for
from chatbot.models.embeddings import embedder_for
from chatbot.models.failures import Refused, Withheld
from chatbot.models.history import keep_from
from chatbot.models.messages import notes, system_message
from chatbot.models.prices import Bill, cost
from chatbot.models.summaries import summarise
from chatbot.models.tokens import tokens
from chatbot.storage.threads import Record, new_id
from chatbot.text import paragraphs


@dataclass
class Turn:
    answer: str = ""
    sources: list[str] = field(default_factory=list)
    usage: dict[str, int] = field(default_factory=dict)
    cut_off: bool = False
    ended: bool = False  # the conversation is over: a goodbye, or a limit
    bills: list[Bill] = field(default_factory=list, repr=False)

    @property
    def cost(self) -> float | None:
        """In US dollars; None if the price is unknown."""
        return cost(self.bills)


class Run:
    def __init__(self, session: OpenThread, previous: Run | None = None) -> None:
        """After a change of thread or model, caps keep counting, and a loaded model stays."""
        self.session, self.threads, self.thread = session, session.threads, session.thread
        self.config: Any = {"configurable": {"thread_id": self.thread.id}}
        backend = previous and previous.model.backend
        if backend and backend.choice != session.choice:
            backend = None
        self._resources = Resources(
            session.stage,
            session.settings,
            session.options,
            backend or backend_for(session.choice, session.settings),
            session.home,
            self.threads.database,
            thread_id=self.thread.id,
            summarised=lambda: self._messages(0)[: self.thread.window_start],
            more_tools=session.more_tools,
            personal=True,
        )
        self.model: ChatModel = previous.model if previous else self._resources.model
        self.turns: int = previous.turns if previous else 0
        self.shown: list[str] = []  # text that was reported but is not yet in a message
        # Whether the checkpoint matches the transcript. If not, it is rebuilt from it.
        self._checkpoint_is_current = self._transcript_differs = False
        self._turn, self._billed = Turn(), 0
        self._opened = AsyncExitStack()

    async def open(self) -> None:
        checkpointer = await self._opened.enter_async_context(self.threads.database.checkpointer())
        self._resources = replace(self._resources, checkpointer=checkpointer)
        self._resources.model.spent = self.model.spent
        self.model = self._resources.model
        self.model.backend.use_thread(self.thread.id if self.session.saved else "")
        self.program: Program = await in_thread(self._resources.build)
        if late_tools := self.program.late_tools:
            self._opened.push_async_callback(late_tools.close)
            await late_tools.open()

    async def close(self) -> None:
        await self._opened.aclose()
        await in_thread(self.model.backend.use_thread, "")

    async def settle_tools(self, patient: bool) -> None:
        if self.program.late_tools:
            await self.program.late_tools.settle(patient)

    def undo(self) -> Record:
        self._checkpoint_is_current = False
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
            if (len(before) > 1 or self.thread.length == start) and not self.thread.pending:
                with self.threads.database.transaction():
                    if self.thread.length > start:
                        self.undo()
                    self.threads.append(self.thread, before)
                self.session.notify("The earlier answer stays.")
            raise

    async def window_use(self) -> tuple[int, int]:
        return tokens(self.stored_state()["messages"]), await self.model.window()

    async def read_ahead(self, typed: Callable[[], str]) -> None:
        """Let the model read the next request while the user types it, word by word."""
        if not (self.session.model_is_ready and self.model.backend.reads_ahead):
            return
        program, read = self.program, None
        history = self.stored_state()["messages"] if program.sends_history else []
        system = system_message(program.system, program.facts(), self.thread.summary)
        while True:
            draft = "" if typed().startswith("/") else re.sub(r"\s*\w{0,20}$", "", typed()[:2_000])
            if draft != read:
                await self.model.warm_up([system, *history], draft, program.toolbox.tools)
            read = draft
            await asyncio.sleep(0.05)

    async def index_messages(self) -> None:
        """For idle time: what is left over is done when the threads are searched."""
        await asyncio.sleep(2)
        recalled = self.session.saved and not self.session.stage.durable
        if recalled and embedder_for(self.session.settings).downloaded:
            while await in_thread(self._resources.recall.catch_up_a_little):
                await asyncio.sleep(0.05)

    def stored_state(self) -> dict[str, Any]:
        messages = self._messages(self.thread.window_start)
        return {"messages": messages, "summary": self.thread.summary, "iteration": self.turns}

    async def send(self, record: Record) -> Turn:
        """One turn of a conversation."""
        record = record | {"id": new_id()}
        message = from_record(record)
        await self._check(message)
        await self.settle_tools(patient=not self.session.interactive)
        with self.threads.database.transaction():
            self.threads.append(self.thread, [record])
            self.session.remember_settings()
            if not self._checkpoint_is_current:
                self.threads.database.drop_checkpoints(self.thread.id)
        inputs = {"messages": [message]} if self._checkpoint_is_current else self.stored_state()
        length = self.thread.length
        try:
            return await self.advance(inputs)
        except (TooLong, Refused, Withheld) as error:
            # A message that the model cannot take would make every later turn fail too.
            acted = any("tool_calls" in r for r in self.threads.messages(self.thread, length))
            if acted or (isinstance(error, Refused) and "images" not in record):
                raise
            self.threads.undo(self.thread)
            raise ChatbotError(
                f"{error} The message, of about {tokens([message]):,} tokens, is not kept in the "
                "thread."
            ) from error

    async def resume(self, decisions: dict[str, Decision]) -> Turn:
        """Go on with a paused run. What `decisions` leaves open is asked."""
        await self.settle_tools(patient=True)
        return await self.advance(Command(resume=decisions or await self._decisions()))

    async def advance(self, inputs: Any) -> Turn:
        turn = self._turn = Turn()
        model, before = self.model, dict(self.model.spent)
        first_bill = len(model.bills)
        while await self._run(inputs):
            inputs = Command(resume=await self._decisions())
        turn.usage = {key: spent - before[key] for key, spent in model.spent.items()}
        turn.bills = model.bills[first_bill:]
        self.turns += 1
        if self.turns == self.program.turn_limit:
            report(Status(f"The iteration limit of {self.turns} is reached, so the chat ends."))
        elif model.budget_spent() and not turn.ended:
            report(Status(f"The budget of {model.budget:,} tokens is spent."))
            turn.ended = True
        return turn

    async def compact(self) -> bool:
        """Summarise all but the last turn."""
        messages = self.stored_state()["messages"]
        old = messages[: keep_from(messages, 0)]
        summary = await summarise(self.model, old, self.thread.summary)
        if summary is not None:
            self.threads.summarise(self.thread, summary, str(old[-1].id))
            self._checkpoint_is_current = False
        return summary is not None

    def _messages(self, start: int) -> list[BaseMessage]:
        return [from_record(record) for record in self.threads.messages(self.thread, start)]

    async def _check(self, message: BaseMessage) -> None:
        name, size = self.session.choice.name, tokens([message])
        abilities = await self.model.abilities()
        most = abilities.longest_message or abilities.context
        if most and size > most:
            raise ChatbotError(
                f"The message has about {size:,} tokens, and {name} takes {most:,}. "
                "Send a part of it, or ask with `chatbot rag --docs FILE`."
            )
        if isinstance(message.content, list) and not abilities.sees_images:
            raise ChatbotError(f"{name} cannot see images. Choose another model with -m or /model.")

    async def _run(self, inputs: Any) -> bool:
        """Returns whether the graph now waits for approvals."""
        database, session = self.threads.database, self.session
        requests: list[dict[str, Any]] = []
        self._checkpoint_is_current = self._transcript_differs = False
        self.shown.clear()
        try:
            with listening(self._hear):
                pauses = await run_graph(
                    self.program.graph,
                    inputs,
                    self.config,
                    durable=session.stage.durable,
                    trace=session.trace,
                    tokens_spent=lambda: sum(self.model.spent.values()),
                    on_update=self._record,
                )
            requests = [{"id": p.id, **p.value} for p in pauses if p.value["kind"] == "approval"]
            self._turn.ended = not pauses
            self._checkpoint_is_current = not (requests or self._transcript_differs)
        except database.errors as error:
            if isinstance(error, OSError):  # a closed pipe, not the database
                raise
            raise database.failure(error) from error
        finally:
            with database.transaction():
                if text := "".join(self.shown):
                    cut = {"role": "assistant", "content": text, "cut_off": True}
                    self.threads.append(self.thread, [cut])
                decided = getattr(inputs, "resume", ())
                self.threads.set_waiting(self.thread, requests, asdict(session.options), decided)
                needed = requests or session.stage.durable or self._checkpoint_is_current
                database.drop_checkpoints(self.thread.id, keep_latest=bool(needed))
        return bool(requests)

    async def _decisions(self) -> dict[str, Decision]:
        session = self.session
        decisions: dict[str, Decision] = {}
        await asyncio.sleep(0)  # what was reported is shown before anyone is asked
        for request in self.thread.paused["requests"]:
            if request.get("routine") and session.options.yes:
                decisions[request["id"]] = {"approved": True}
            elif session.approver and (decision := await session.approver(request)):
                decisions[request["id"]] = decision
            elif not session.saved:
                decisions[request["id"]] = {"approved": False, "reason": "nobody approved it"}
        if not decisions:
            raise still_waiting(self.thread, self.threads.database.shared)
        return decisions

    def _hear(self, event: Event) -> None:
        if isinstance(event, Text):
            self.shown.append(event.text)
        elif isinstance(event, Retracted):
            self.shown.clear()

    def _record(self, update: dict[str, Any]) -> None:
        messages: Sequence[BaseMessage] = update.get("messages", [])
        if not messages:
            return
        records = [to_record(m) for m in messages if isinstance(m, AIMessage | ToolMessage)]
        for record in records:
            if record["role"] == "assistant":  # it also bears the cost of inner jobs before it
                record["bills"] = self.model.bills[self._billed :]
                self._billed = len(self.model.bills)
        overflow = notes(messages[-1]).get("overflow")
        # The transcript leaves out some tools' results, which must not outlast their turn.
        self._transcript_differs |= bool(overflow) or isinstance(messages[-1], ToolMessage)
        with self.threads.database.transaction():
            self.threads.append(self.thread, records)
            if isinstance(messages[-1], RemoveMessage):
                self.threads.summarise(self.thread, update["summary"], str(messages[-1].id))
            elif overflow and self.program.summarises:
                summary = paragraphs(self.thread.summary, overflow[0])
                self.threads.summarise(self.thread, summary, overflow[1])
        turn = self._turn
        for record in records:
            turn.sources = list(dict.fromkeys([*turn.sources, *record.get("sources", [])]))
            if record["role"] == "assistant":
                turn.answer, turn.cut_off = record["content"], "cut_off" in record
                turn.sources = list(dict.fromkeys(notes(messages[-1]).get("cited", turn.sources)))
                self.shown.clear()
