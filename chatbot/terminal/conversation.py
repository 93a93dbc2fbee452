"""A conversation's turns on the screen: a single one, one for each piped line, or as typed."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from chatbot.engine.session import Session
from chatbot.errors import ChatbotError, CutOff, Interrupted, Paused, UsageError
from chatbot.models.tokens import PER_IMAGE, text_tokens
from chatbot.readers.attachments import Attachment, user_message
from chatbot.readers.gathering import gather
from chatbot.storage.threads import Record, typed
from chatbot.terminal import listings
from chatbot.terminal.drawing import show
from chatbot.terminal.keyboard import interruptible, next_line
from chatbot.terminal.screen import BOLD, Screen
from chatbot.text import one_line

if TYPE_CHECKING:
    from chatbot.engine.run import Turn
    from chatbot.terminal.prompt import Prompt

TURNS_SHOWN = 3


@dataclass
class Conversation:
    session: Session
    screen: Screen
    attachments: list[Attachment] = field(default_factory=list)
    lead: str = ""
    over: bool = False
    failed: bool = False
    prompt: Prompt = field(init=False)  # only in a terminal

    def __post_init__(self) -> None:
        self.screen.muted = self.session.options.as_json or self.session.options.extract

    async def attach(self, sources: Sequence[str]) -> None:
        """All of them, or none."""
        found: list[Attachment] = []
        for source in sources:
            files = await show(
                self.screen, gather(source, self.session.settings), f"reading {source}"
            )
            if self.session.interactive or [file.name for file in files] != [source]:
                self.announce(source, files)
            found += files
        self.attachments += found
        self.attachments = list({file.name: file for file in self.attachments}.values())

    def announce(self, source: str, files: Sequence[Attachment]) -> None:
        size = sum(PER_IMAGE if file.image else text_tokens(file.text) for file in files)
        count = "" if files[0].name == source else f"{len(files)} file{'s' * (len(files) > 1)}, "
        self.screen.note(f"· attached {source} ({count}about {size:,} tokens)")

    async def once(self, text: str) -> None:
        if not (text.strip() or self.attachments):
            raise UsageError("The message is empty.")
        await interruptible(self.say(text))

    async def piped(self) -> None:
        self.lead = "answer: "
        while not self.over and (line := await next_line()) is not None:
            await self.survive(self.say(line))

    async def say(self, text: str) -> None:
        attachments, self.attachments = self.attachments, []
        await self.send(user_message(text, attachments))

    async def send(self, record: Record) -> None:
        with self.screen.busy("starting"):
            run = await self.session.run()
        self.screen.lead = self.lead
        self._show(await show(self.screen, run.send(record)))

    async def go_on(self, decisions: dict[str, Any]) -> None:
        run = await self.session.run()
        self.screen.lead = self.lead
        self._show(await show(self.screen, run.resume(decisions)))

    def show_last_turns(self) -> None:
        threads, thread = self.session.threads, self.session.thread
        for record in threads.messages(thread, threads.turn_start(thread, TURNS_SHOWN)):
            if record["role"] == "user":
                self.screen.note(f"\nquery: {one_line(typed(record), 300)}", BOLD)
            elif record["role"] == "assistant" and record["content"]:
                self.screen.markdown(record["content"], self.lead)

    def _show(self, turn: Turn) -> None:
        session, screen = self.session, self.screen
        self.over = turn.ended
        answer = turn.answer
        if session.options.extract:
            from chatbot.terminal.markdown.blocks import first_code

            answer = first_code(answer).removesuffix("\n")
        if session.options.as_json:
            name = session.thread.name if session.saved else None
            fields = {"answer": answer, "thread": name, "sources": turn.sources}
            screen.json(fields | {"usage": turn.usage, "cost": turn.cost})
        else:
            if session.options.extract:
                screen.out(answer)
            elif screen.lead:
                screen.out(screen.lead)
            listings.sources(screen, turn.sources)
        if session.options.usage:
            listings.usage(screen, turn)
        if turn.cut_off:
            raise CutOff
        if not turn.answer.strip() and not turn.ended:
            raise ChatbotError("The model's answer was empty. Try again.")

    async def survive(self, work: Coroutine[Any, Any, None]) -> None:
        """A failed turn does not end the conversation."""
        try:
            await interruptible(work)
        except Interrupted:
            if not self.session.interactive:
                raise
            self.screen.note("stopped")
        except Paused:
            raise
        except ChatbotError as error:
            if isinstance(error, UsageError) and not self.session.interactive:
                raise
            self.screen.error(str(error))
            self.failed = True
