"""Whatever happens in whatever order, requests, transcript, edited file and facts are right."""

import asyncio
import os
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from chatbot.cli.context import Context
from chatbot.errors import ChatbotError
from chatbot.options import Options
from chatbot.storage.facts import Facts
from chatbot.terminal import commands
from chatbot.terminal.conversation import Conversation
from tests.conftest import Chatbot
from tests.servers import Provider, Say, Web, call


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.provider, self.web, self.stack = Provider(), Web(), ExitStack()
        self.provider.otherwise = "a summary"
        folder = self.stack.enter_context(tempfile.TemporaryDirectory())
        env = Chatbot(folder, self.provider, self.web).env
        self.stack.enter_context(mock.patch.dict(os.environ, env, clear=True))
        self.stack.enter_context(mock.patch("sys.stdin.isatty", lambda: False))
        self.loop = asyncio.new_event_loop()
        self.turns, self.waiting, self.count = [], False, 0
        self.stack.enter_context(
            mock.patch("chatbot.terminal.files.ask", mock.AsyncMock(return_value="y"))
        )
        self.file = Path(folder).resolve() / "file"
        self.file.write_text(text := "end\n")
        # `edits` has, by the number of a turn, the file before and after it.
        self.text, self.shown, self.edits, self.facts = text, None, {}, []
        self.open("first")

    def open(self, name):
        self.context = Context()
        self.session = self.context.session(
            Options(confirm_tools=True, workspace=str(self.file.parent)), self.context.threads()
        )
        self.session.open("chat", name)
        self.chat = Conversation(self.session, self.context.screen)

    def do(self, work, *replies):
        self.provider.says(*replies)
        with suppress(ChatbotError):
            self.loop.run_until_complete(work)
        assert not self.provider.script

    def turn(self, reply, *recorded, work=None):
        self.count += 1
        self.do((work or self.chat.say)(text := f"message {self.count}"), reply)
        self.turns.append([("user", text), *recorded])
        self.waiting, self.shown = False, None
        assert [f for f in self.facts if f in self.provider.requests[-1].turns[0][1]] == self.facts
        asked = self.provider.requests[-1].texts("user")
        assert asked == [turn[0][1] for turn in self.turns][-len(asked) :]
        assert len(asked) == len(self.turns) or "a summary" in self.provider.requests[-1].text

    @rule()
    def send(self):
        self.turn("fine", ("assistant", "fine"))

    @rule()
    def provider_error(self):
        self.turn(Say("no", status=401))

    @rule()
    def tool_call(self):
        self.turn(call("search_web", query="q"), ("assistant", ""))
        self.waiting = True

    @rule()
    def propose_an_edit(self):
        self.turn(call("edit_file", path="file", old="end", new="ours\nend"), ("assistant", ""))
        self.waiting, self.shown = True, self.text

    @rule()
    def change_the_file_in_an_editor(self):
        self.count += 1
        self.text = f"theirs {self.count}\n{self.text}"
        self.file.write_text(self.text)

    @rule()
    def add_a_fact(self):
        self.count += 1
        self.facts.append(f"I own {self.count} hats")
        Facts(self.session.home).add(self.facts[-1])

    @precondition(lambda self: self.facts)
    @rule()
    def forget_a_fact(self):
        self.do(commands.perform(self.chat, f"/facts forget {(fact := self.facts.pop(0))}"))
        assert fact.encode() not in self.session.settings.database_file.read_bytes()

    @precondition(lambda self: self.turns)
    @rule()
    def edit_the_last_message(self):
        self.take_back_a_turn()
        self.turn(
            "anew",
            ("assistant", "anew"),
            work=lambda text: commands.perform(self.chat, f"/edit {text}"),
        )

    def take_back_a_turn(self):
        before, after = self.edits.pop(len(self.turns), (None, None))
        self.text = before if self.text == after else self.text
        self.turns, self.waiting = self.turns[:-1], False

    @rule()
    def cancel(self):
        async def say_and_cancel(text):
            run, task = await self.session.run(), asyncio.ensure_future(self.chat.say(text))
            run.shown.clear()
            while not run.shown:
                await asyncio.sleep(0.002)
            task.cancel()
            await asyncio.wait([task])

        self.turn(Say("part", stall=5), ("assistant", "part"), work=say_and_cancel)

    def decide(self, approved, result):
        [request] = self.session.thread.paused["requests"]
        self.do(self.chat.go_on({request["id"]: {"approved": approved}}), "after")
        self.turns[-1] += [("tool", result), ("assistant", "after")]
        self.waiting = False

    @precondition(lambda self: self.waiting)
    @rule()
    def approve(self):
        if self.shown is None:
            self.decide(True, "The search found no results.")
        elif self.shown != self.text:
            self.decide(True, "file has changed since it was shown, so nothing was written.")
        else:
            self.decide(True, "file is written.")
            self.text = self.text.replace("end", "ours\nend")
            self.edits[len(self.turns)] = self.shown, self.text

    @precondition(lambda self: self.waiting)
    @rule()
    def reject(self):
        self.decide(False, "Declined.")

    @rule()
    def undo(self):
        self.do(commands.perform(self.chat, "/undo"))
        self.take_back_a_turn()

    @rule()
    def fork(self):
        self.do(commands.perform(self.chat, "/fork"))
        self.waiting = False

    @rule()
    def compact(self):
        self.do(commands.perform(self.chat, "/compact"))

    @rule()
    def restart(self):
        self.do(self.session.close())
        self.context.close()
        self.open(self.session.thread.name)

    @invariant()
    def the_transcript_is_what_was_said(self):
        records = self.session.threads.messages(self.session.thread)
        assert [(r["role"], r["content"]) for r in records] == [
            m for turn in self.turns for m in turn
        ]
        assert bool(self.session.thread.pending) == self.waiting and not self.provider.faults

    @invariant()
    def the_file_and_the_facts_are_as_agreed(self):
        assert self.file.read_text() == self.text
        assert [fact.text for fact in Facts(self.session.home).all()] == self.facts

    def teardown(self):
        self.loop.run_until_complete(self.session.close())
        for resource in (self.context, self.provider, self.web, self.stack):
            resource.close()


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=25, stateful_step_count=20)
