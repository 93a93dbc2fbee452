import pytest

from chatbot.stages.patterns import PATTERNS
from tests.servers import call

SHOWS = {
    "routing": ["'I want a refund' goes to refunds", "goes to general"],
    "loop": ["=2: GraphRecursionError", "=3: GraphRecursionError", "=4: count = 3"],
    "fanout": ["'a note on bees', 'a note on glass'", "without one: InvalidUpdateError"],
    "approval": ["paid = True", "started 2 times", "without checkpointer"],
    "tools": ["tool: 5", "The sum is 5."],
    "subgraph": ["updates:\n  {'tidy'", "tidy: {'strip'"],
    "command": [
        "['even', 'odd']",
        "without it: ['__end__']",
        "seen so far [2]",
        "seen so far [1, 4]",
    ],
}


@pytest.mark.parametrize("name", PATTERNS)
def test_each_pattern_shows_its_point(chatbot, provider, name):
    result = chatbot("patterns", name, "--trace")
    assert [text for text in SHOWS[name] if text not in result.stdout] == []
    assert "→ " in result.stderr and not provider.requests


def test_the_list_and_a_real_model(chatbot, provider):
    assert [line.split()[0] for line in chatbot("patterns").stdout.splitlines()] == list(SHOWS)
    provider.says(call("add", a=20, b=22))
    assert "ai: You said: 42" in chatbot("patterns", "tools", "-m", "openai:scripted").stdout
