"""The three ways to hold a conversation: in a terminal, one turn, or a turn for each piped line."""

import asyncio
import sys
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from chatbot.errors import ChatbotError, CutOff, Interrupted, Paused, UsageError
from chatbot.readers.attachments import Attachment, attach, user_message
from chatbot.storage.threads import Record, new_id, typed
from chatbot.terminal import listings
from chatbot.terminal.keyboard import held_back, interruptible, next_line
from chatbot.terminal.screen import BOLD
from chatbot.terminal.session import Session
from chatbot.text import one_line

if TYPE_CHECKING:
    from chatbot.terminal.run import Turn

TURNS_SHOWN = 3


@dataclass
class Conversation:
    session: Session
    attachments: list[Attachment] = field(default_factory=list)
    lead: str = ""
    over: bool = False
    failed: bool = False

    def __post_init__(self) -> None:
        self.screen = self.session.screen
        self.screen.muted = self.session.options.as_json

    async def attach(self, sources: Sequence[str]) -> None:
        with self.screen.busy("reading the attachment"):
            self.attachments += [await attach(s, self.session.settings) for s in sources]

    async def once(self, text: str) -> None:
        if not (text.strip() or self.attachments):
            raise UsageError("The message is empty.")
        await interruptible(self.say(text))

    async def piped(self) -> None:
        self.lead = "answer: "
        while not self.over and (line := await next_line()) is not None:
            await self._survive(self.say(line))

    async def in_terminal(self) -> None:
        from chatbot.terminal import commands
        from chatbot.terminal.prompt import Prompt, Words

        session, self.lead = self.session, "answer: "
        with held_back():
            history = session.threads.typed_lately()
            prompt = Prompt(history, Words(lambda command: commands.choices(session, command)))
            try:
                self.show_last_turns()
                if session.thread.pending:
                    await self._survive(self.go_on({}))
                while not self.over:
                    idle = asyncio.create_task(self._idle())
                    print(file=sys.stderr)
                    text = await prompt.read()
                    idle.cancel()
                    if text is None:
                        break
                    if commands.is_command(text):
                        await self._survive(commands.perform(self, text))
                    elif text.strip():
                        await self._survive(self.say(text))
            finally:
                prompt.close()
        self.failed = False
        if hint := session.how_to_resume():
            self.screen.note(hint)

    async def say(self, text: str) -> None:
        attachments, self.attachments = self.attachments, []
        await self.send(user_message(text, attachments))

    async def send(self, record: Record) -> None:
        with self.screen.busy("starting"):
            run = await self.session.run()
        self.screen.lead = self.lead
        self._show(await run.send(record | {"id": new_id()}))

    async def go_on(self, decisions: dict[str, Any]) -> None:
        run = await self.session.run()
        self.screen.lead = self.lead
        self._show(await run.resume(decisions))

    def show_last_turns(self) -> None:
        threads, thread = self.session.threads, self.session.thread
        for record in threads.messages(thread, threads.turn_start(thread, TURNS_SHOWN)):
            if record["role"] == "user":
                self.screen.note(f"\nquery: {one_line(typed(record), 300)}", BOLD)
            elif record["role"] == "assistant" and record["content"]:
                self.screen.markdown(record["content"], self.lead)

    def _show(self, turn: "Turn") -> None:
        session, screen = self.session, self.screen
        self.over = turn.ended
        if self.session.options.as_json:
            name = session.thread.name if session.saved else None
            screen.json(
                {
                    "answer": turn.answer,
                    "thread": name,
                    "sources": turn.sources,
                    "usage": turn.usage,
                }
            )
        else:
            if screen.lead:
                screen.out(screen.lead)
            if turn.sources:
                screen.note("\n  ".join(["sources:", *turn.sources]))
        if session.options.usage:
            listings.usage(screen, turn.usage)
        if turn.cut_off:
            raise CutOff
        if not turn.answer.strip() and not turn.ended:
            raise ChatbotError("The model's answer was empty. Try again.")

    async def _survive(self, work: Coroutine[Any, Any, None]) -> None:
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

    async def _idle(self) -> None:
        await asyncio.sleep(0.02)  # the prompt is drawn first
        with suppress(ChatbotError):  # the next turn meets the same error, and reports it
            await (await self.session.run()).use_idle_time()
