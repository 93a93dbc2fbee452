"""Whatever happens in whatever order, requests are valid and the transcript is what was said."""

import asyncio
import os
import tempfile
from contextlib import ExitStack, suppress
from unittest import mock

from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from chatbot.cli.context import Context
from chatbot.errors import ChatbotError
from chatbot.settings import Options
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
        self.open("first")

    def open(self, name):
        self.context = Context()
        self.session = self.context.session(Options(confirm_tools=True), self.context.threads())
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
        self.waiting = False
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
        self.decide(True, "The search found no results.")

    @precondition(lambda self: self.waiting)
    @rule()
    def reject(self):
        self.decide(False, "Declined.")

    @rule()
    def undo(self):
        self.do(commands.perform(self.chat, "/undo"))
        self.turns, self.waiting = self.turns[:-1], False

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

    def teardown(self):
        self.loop.run_until_complete(self.session.close())
        for resource in (self.context, self.provider, self.web, self.stack):
            resource.close()


TestAnyOrder = AnyOrder.TestCase
TestAnyOrder.settings = settings(max_examples=25, stateful_step_count=20)
