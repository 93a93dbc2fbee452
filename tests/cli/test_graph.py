import pytest
from PIL import Image

from chatbot.stages import STAGES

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
