"""What a small model is given to answer from, against a stand-in for its yes or no."""

import asyncio

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from chatbot.models.embedded.prompt import plain
from chatbot.models.embedded.reading import NotStated, Reader
from chatbot.models.history import NO_ANSWER
from chatbot.models.messages import system_message, with_passages

ROTA = "[rota.md]\n| Week | Primary | Backup |\n|---|---|---|\n| 1 | Ada | Bo |\n| 2 | Cy | Di |"


def prepared(found, *earlier, stated_by):
    """The model says yes when `stated_by` is in the text that it is asked about."""

    async def chance_of_yes(turns):
        return float(stated_by in turns[-1]["content"])

    call = {"name": "search", "args": {"query": "x"}, "id": "1"}
    messages = [
        system_message("Be kind."),
        *earlier,
        HumanMessage("Who is the backup in week 2?"),
        AIMessage("", tool_calls=[call]),
        ToolMessage(found, tool_call_id="1", response_metadata={"sources": ["rota.md"]}),
    ]
    return asyncio.run(
        Reader(None, chance_of_yes, chance_of_yes, None).prepare(
            messages, plain(messages, None, "")
        )
    )


def test_each_cell_of_a_table_comes_with_its_column():
    assert "Week: 2; Primary: Cy; Backup: Di" in prepared(ROTA, stated_by="Di")[-1]["content"]


def test_material_that_lacks_the_answer_is_only_named():
    nearest = "I did not find that stated. The nearest source is rota.md."
    assert prepared(ROTA, stated_by="Eve") == NotStated(nearest)


def test_what_the_user_has_told_answers_when_the_material_does_not():
    told = HumanMessage("Eve is the backup in week 2."), AIMessage("Noted.")
    assert prepared(ROTA, *told, stated_by="Eve") == NotStated("")


def test_a_turn_that_got_no_answer_is_not_shown_as_an_example():
    turns = plain([HumanMessage("One?"), AIMessage(NO_ANSWER), HumanMessage("Two?")], None, "")
    assert turns == [{"role": "user", "content": "Two?"}]


def test_an_unsure_yes_is_asked_again_without_the_conversation():
    async def unsure(turns):
        return 0.8

    async def aside(turns):
        assert len(turns) == 1
        return 0.1

    question = with_passages(HumanMessage("Who?"), [Document(ROTA, metadata={"source": "rota.md"})])
    messages = [system_message("Be kind."), question]
    answer = asyncio.run(
        Reader(None, unsure, aside, None).prepare(messages, plain(messages, None, ""))
    )
    assert isinstance(answer, NotStated)
