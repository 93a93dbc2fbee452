import itertools
import re

import pytest
from PIL import Image

from chatbot.engine.catalogue import STAGES
from tests.researcher import Researcher
from tests.servers import call

NO_MODEL = {"OPENAI_API_KEY": None, "OPENAI_BASE_URL": None, "CHATBOT_MODEL": None}


@pytest.mark.parametrize("stage", [*STAGES, "patterns:loop"])
def test_every_stage_is_drawn_offline(chatbot, provider, web, stage):
    assert "__start__" in chatbot("graph", stage, **NO_MODEL).stdout
    assert not (provider.requests or web.visits or chatbot.database.exists())


def test_mermaid_and_png(chatbot):
    mermaid = chatbot("graph", "gcd", "--format", "mermaid").stdout
    assert "modify --> loop_condition" in mermaid and "loop_condition -.-> write" in mermaid
    chatbot("graph", "chat", "-o", "chat.png")
    assert Image.open(chatbot.folder / "chat.png").convert("L").getextrema() == (0, 255)
    assert "Choose from" in chatbot("graph", "nope", code=2).stderr


def drawn(chatbot, stage):
    mermaid = chatbot("graph", stage, "--format", "mermaid").stdout
    return set(re.findall(r"(\w+) -\.?-> (\w+)", mermaid))


def taken(trace):
    """A run that pauses starts its node again, and the next turn comes in from the start."""
    nodes = ["__start__", *re.findall(r"(?m)^→ (\w+)", trace), "__end__"]
    return {edge for edge in itertools.pairwise(nodes) if edge[0] != edge[1]}


@pytest.mark.parametrize(
    "stage", ["basic", "history", "search", "rag", "memory", "chat", "support"]
)
def test_a_conversations_drawing_has_exactly_the_edges_that_a_run_takes(chatbot, provider, stage):
    if stage not in ("basic", "history", "rag"):
        provider.says(call("nonesuch"))
    trace = chatbot(stage, "--trace", "--max-turns", 2, stdin="a\nb\n").stderr
    assert taken(trace) == drawn(chatbot, stage)


def test_so_has_gcds_and_research_takes_no_edge_that_is_not_drawn(chatbot, provider, web):
    assert taken(chatbot("gcd", 6, 4, "--trace").stderr) == drawn(chatbot, "gcd")
    provider.otherwise = model = Researcher(web)
    model.sentence = lambda honest: honest.replace("50,000", "777")
    for stage, options in (("research", []), ("research:quick", ["--quick"])):
        trace = chatbot("research", "bees", "--trace", *options).stderr
        edges = drawn(chatbot, stage)
        nodes = {node for edge in edges for node in edge}
        outer = "\n".join(line for line in trace.splitlines() if line[2:] in nodes)
        assert taken(outer) <= edges and {end for _, end in taken(outer)} == nodes - {"__start__"}
