"""The prompt loop: messages and slash commands, until the user leaves."""

import asyncio
import sys
from contextlib import suppress
from functools import partial

from chatbot.errors import ChatbotError
from chatbot.terminal import commands, files
from chatbot.terminal.conversation import Conversation
from chatbot.terminal.keyboard import held_back
from chatbot.terminal.notices import say_how_to_resume
from chatbot.terminal.prompt import Prompt, Words


async def in_terminal(chat: Conversation) -> None:
    session, chat.lead = chat.session, "answer: "

    async def use_idle_time() -> None:
        await asyncio.sleep(0.02)  # the prompt is drawn first
        with suppress(ChatbotError):  # the next turn meets the same error, and reports it
            run = await session.run()
            jobs = run.read_ahead(prompt.typed_so_far), run.index_messages()
            await asyncio.gather(*jobs, return_exceptions=True)

    with held_back():
        history = session.threads.typed_lately()
        prompt = Prompt(history, Words(partial(commands.choices, session)))
        chat.prompt = prompt
        try:
            chat.show_last_turns()
            if session.thread.pending:
                await chat.survive(chat.go_on({}))
            while not chat.over:
                idle = asyncio.create_task(use_idle_time())
                print(file=sys.stderr)
                text = await prompt.read()
                idle.cancel()
                if text is None:
                    break
                if commands.is_command(text):
                    await chat.survive(commands.perform(chat, text))
                elif text.startswith("!") and "\n" not in text:  # a pasted ![image] is no command
                    await chat.survive(files.run_own_command(chat, text[1:].strip()))
                elif text.strip():
                    await chat.survive(files.say_with_mentions(chat, text))
        finally:
            prompt.close()
    chat.failed = False
    say_how_to_resume(chat.screen, session)
