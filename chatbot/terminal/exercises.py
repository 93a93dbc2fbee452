"""The stages that hold no conversation and save nothing: `gcd` and the patterns."""

import sys
from functools import partial
from importlib import import_module
from typing import Any

from langgraph.types import Command

from chatbot.background import in_thread, start_collecting
from chatbot.errors import UsageError
from chatbot.stages import Graph, gcd
from chatbot.terminal.driver import Driver
from chatbot.terminal.keyboard import read_line


async def run_gcd(driver: Driver, numbers: list[str]) -> None:
    start_collecting()
    graph, digits = gcd.build(), 0
    given: Any = {}
    typing = not numbers and sys.stdin.isatty()
    from_arguments = iter(numbers) if numbers else None
    while True:
        config = {"configurable": {"thread_id": "gcd"}, "recursion_limit": gcd.step_limit(digits)}
        if not (pauses := await driver.run(graph, given, config)):
            return
        question = pauses[0].value
        if question["problem"] and not typing:
            raise UsageError(question["problem"])
        if question["problem"]:
            driver.screen.error(question["problem"])
        if typing:
            from chatbot.terminal.prompt import ask

            answer = await ask(question["prompt"])
        elif from_arguments:
            answer = next(from_arguments)
        else:
            driver.screen.note(question["prompt"])
            answer = await in_thread(read_line)
        if answer is None:
            raise UsageError("The input ended before both numbers were given.")
        given, digits = Command(resume=answer or " "), max(digits, len(answer))


async def run_pattern(driver: Driver, name: str, model: Any = None) -> None:
    async def run(graph: Graph, given: Any, config: Any = None) -> dict[str, Any]:
        state: dict[str, Any] = {}
        pauses = await driver.run(graph, given, config, state=state)
        return state | {"__interrupt__": pauses} if pauses else state

    demo = import_module(f"chatbot.stages.patterns.{name}").demo
    async for line in demo(run, partial(model.reply, show=False)) if model else demo(run):
        driver.screen.out(line)
