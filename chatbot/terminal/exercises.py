"""The stages that hold no conversation and save nothing: `gcd` and the patterns."""

import re
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from langgraph.types import Command

from chatbot.background import in_thread, start_collecting
from chatbot.engine.graphs import run_graph
from chatbot.errors import UsageError
from chatbot.stages import gcd
from chatbot.terminal.drawing import show
from chatbot.terminal.keyboard import read_line
from chatbot.terminal.screen import Screen

MOST_DIGITS = 4_000
# Lamé's theorem: at most five divisions a digit. Each is two steps of the graph.
GCD_STEPS = 2 * 5 * MOST_DIGITS + 10


async def run_gcd(screen: Screen, numbers: list[str], trace: bool) -> None:
    start_collecting()
    graph, arguments = gcd.build(), iter(numbers) if numbers else None
    config = {"configurable": {"thread_id": "gcd"}, "recursion_limit": GCD_STEPS}
    inputs: Any = {}
    while pauses := await show(screen, run_graph(graph, inputs, config, trace=trace)):
        inputs = Command(resume=await _number(screen, pauses[0].value, arguments))


async def _number(screen: Screen, name: str, arguments: Iterator[str] | None) -> str:
    typing = not arguments and sys.stdin.isatty()
    while True:
        if typing:
            from chatbot.terminal.prompt import ask

            text = await ask(f"{name} = ")
        elif arguments:
            text = next(arguments)
        else:
            screen.note(f"{name} = ")
            text = await in_thread(read_line)
        if text is None:
            raise UsageError("The input ended before both numbers were given.")
        if re.fullmatch(rf"[+-]?\d{{1,{MOST_DIGITS}}}", text.strip()):
            return text
        problem = f"{name} must be a whole number of up to {MOST_DIGITS} digits, not {text[:20]!r}."
        if not typing:
            raise UsageError(problem)
        screen.error(problem)


async def run_pattern(screen: Screen, name: str, trace: bool, model: Any = None) -> None:
    async def run(graph: Any, inputs: Any, config: Any = None) -> dict[str, Any]:
        state: dict[str, Any] = {}
        running = run_graph(graph, inputs, config, trace=trace, on_state=state.update)
        pauses = await show(screen, running)
        return state | {"__interrupt__": pauses} if pauses else state

    demo = import_module(f"chatbot.stages.patterns.{name}").demo
    screen.muted = True  # the demonstration prints the model's answer itself
    async for line in demo(run, model) if model else demo(run):
        screen.out(line)
