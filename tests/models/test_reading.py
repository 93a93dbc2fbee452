"""What a small model is given to answer from, against a stand-in for its yes or no."""

import asyncio
import re

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from chatbot.models.embedded.prompt import plain
from chatbot.models.embedded.reading import Reader, Reading, pieces
from chatbot.models.history import NO_ANSWER
from chatbot.models.messages import system_message

ROTA = "[rota.md]\n| Week | Primary | Backup |\n|---|---|---|\n| 1 | Ada | Bo |\n| 2 | Cy | Di |"


def prepared(
    found, *earlier, stated_by, draft="Somebody.", verdict=1, general=0, task=0, guessed=False
):
    """The model says yes when `stated_by` is in the text that it is asked about."""

    async def chance_of_yes(turns):
        asked = turns[-1]["content"]
        return verdict if "Proposed answer" in asked else float(stated_by in asked)

    async def aside(turns):
        return task if "a job to do" in turns[-1]["content"] else general

    async def write(turns, longest):
        return draft

    sources = re.findall(r"(?m)^\[(.*)\]", found)
    call = {"name": "search", "args": {"query": "x"}, "id": "1"}
    messages = [
        system_message("Be kind."),
        *earlier,
        HumanMessage("Who is the backup in week 2?"),
        AIMessage("", tool_calls=[call]),
        ToolMessage(found, tool_call_id="1", response_metadata={"sources": sources}),
    ]
    return asyncio.run(
        Reader(None, chance_of_yes, aside, write).prepare(
            messages, plain(messages, None, ""), guessed
        )
    )


def test_each_cell_of_a_table_comes_with_its_column():
    assert "Week: 2; Primary: Cy; Backup: Di" in prepared(ROTA, stated_by="Di").turns[-1]["content"]


def test_material_that_lacks_the_answer_is_only_named():
    nearest = "I did not find that stated. The nearest source is rota.md."
    assert prepared(ROTA, stated_by="Eve") == Reading([], nearest, cited=[])


def test_what_the_user_has_told_answers_when_the_material_does_not():
    told = HumanMessage("Eve is the backup in week 2."), AIMessage("Noted.")
    reading = prepared(ROTA, *told, stated_by="Eve")
    assert reading.cited == [] and reading.turns[-1]["content"] == "Who is the backup in week 2?"


def test_a_turn_that_got_no_answer_is_not_shown_as_an_example():
    turns = plain([HumanMessage("One?"), AIMessage(NO_ANSWER), HumanMessage("Two?")], None, "")
    assert turns == [{"role": "user", "content": "Two?"}]


def test_an_answer_that_the_model_will_not_confirm_is_not_given():
    assert not prepared(ROTA, stated_by="Di", verdict=0.8).turns


def test_a_number_that_the_material_lacks_is_not_given():
    fee = f"{ROTA}\n\nThe fee is 1.250 euros."
    assert prepared(fee, stated_by="Di", draft="It is 1,250 euros.").turns
    assert not prepared(fee, stated_by="Di", draft="It is 350 euros.").turns


def test_a_general_question_is_answered_after_a_needless_search():
    reading = prepared(ROTA, stated_by="Eve", general=1, guessed=True)
    assert reading.cited == [] and "Ada" not in str(reading.turns) and reading.turns
    assert not prepared(ROTA, stated_by="Eve", general=1).turns


def test_a_task_is_done_after_a_needless_search_but_a_private_fact_is_not_guessed():
    assert prepared(ROTA, stated_by="Eve", general=0.3, task=0.3, guessed=True).turns
    assert not prepared(ROTA, stated_by="Eve", general=0.3, task=0.1, guessed=True).turns


def test_each_piece_of_a_passage_keeps_its_label():
    found = pieces("[a.md, Car] 2026-01-01\n## Car\n\n" + "The tyres are in the shed. " * 30)
    assert len(found) > 2 and all(p.startswith("[a.md, Car] 2026-01-01\nThe") for p in found)


def test_only_what_the_model_is_shown_is_a_source():
    filler = "Bees fly far for clover. " * 11
    found = "\n\n".join([*(f"[{n}rota.md]\n{n} {filler}" for n in range(5)), ROTA])
    reading = prepared(found, stated_by="Di")
    assert "rota.md" in reading.cited and len(reading.cited) < 6
    assert all(f"[{source}]" in reading.turns[-1]["content"] for source in reading.cited)
