"""The lessons' scripts and solutions run, and the lessons quote them exactly."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import TINY
from tests.servers import Say, call

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
RESULT = '{"topic": "letters", "number": 3}'


@pytest.fixture
def example(chatbot, run_script):
    """Runs a copy of a script, so that its database is the test's own."""
    copy = shutil.copytree(
        EXAMPLES, chatbot.folder / "examples", ignore=shutil.ignore_patterns("*.db*")
    )
    return lambda name, *more: run_script(copy / f"{name}.py", *more)


def plan(*questions):
    return json.dumps({"questions": questions})


@pytest.mark.parametrize("name", ["lesson1_chat", "solutions/lesson1_chat"])
def test_the_chat_sends_its_history_and_stops_after_five_answers(example, provider, name):
    assert example(name, "a\n\nb\nc\nd\ne\nf\n").count("answer: You said") == 5
    assert provider.requests[-1].texts("user") == list("abcde")


def test_bye_ends_the_chat_without_a_request(example, provider):
    example("solutions/lesson1_chat", "a\nBye\nb\n")
    assert [request.last for request in provider.requests] == ["a"]


def test_the_chat_runs_with_no_key(chatbot, tiny):
    del chatbot.env["OPENAI_API_KEY"]
    result = subprocess.run(
        [sys.executable, "-W", "default", EXAMPLES / "lesson1_chat.py"],
        input=b"What is the capital of France?\n",
        env=chatbot.env | {"CHATBOT_MODEL": TINY, "CHATBOT_TEMPERATURE": "0"},
        cwd=chatbot.folder,
        capture_output=True,
    )
    assert (result.returncode, result.stderr) == (0, b"") and b"Paris" in result.stdout


def test_a_tool_is_called_and_shown_and_the_answer_becomes_an_object(example, provider):
    provider.says(call("count_letter", word="Strawberry", letter="R"), "Three.", RESULT)
    output = example("lesson2_tools", "How many?\n")
    assert provider.requests[1].texts("tool") == ["3"]
    assert "calling: count_letter {'word': 'Strawberry', 'letter': 'R'}\n" in output
    assert "answer: Three.\nresult: Result(topic='letters', number=3.0)\n" in output


def test_a_tools_error_is_shown_and_goes_to_the_model(example, provider):
    provider.says(call("divide", dividend=1, divisor=0), "Undefined.", RESULT)
    output = example("solutions/lesson2_tools", "1/0?\n")
    assert re.search("failed: .*division by zero\nanswer: Undefined.", output)
    assert "ZeroDivisionError" in provider.requests[1].last


def test_only_the_nearest_passages_are_sent(example, provider):
    output = example("lesson3_documents", "How long is the guarantee?\n")
    assert "three years" in provider.requests[0].last
    assert provider.requests[0].last.count("\n\n") == 3  # instruction, two passages, question
    assert output.count("source: kettle.md") == 2


def test_another_document_can_be_named(chatbot, example, provider):
    chatbot.write("hive.txt", "The hive was moved in May.")
    assert "source: hive.txt, from character 0" in example(
        "lesson3_documents", "When?\n", "hive.txt"
    )
    assert "moved in May" in provider.requests[0].last


def test_a_thread_survives_a_restart_and_a_fact_reaches_other_threads(example, provider):
    example("lesson3_memory", "one\n/remember I keep bees\n", "a")
    example("lesson3_memory", "two\n", "b")
    example("lesson3_memory", "three\n", "a")
    assert [r.texts("user") for r in provider.requests] == [["one"], ["two"], ["one", "three"]]
    assert ["I keep bees" in r.text for r in provider.requests] == [False, True, True]


def test_the_thread_and_the_facts_are_deleted_separately(example, provider):
    facts = "".join(f"/remember fact {number}\n" for number in range(12))
    example("solutions/lesson3_memory", f"{facts}one\n/clear\ntwo\n/forget\nthree\n")
    assert [r.texts("user") for r in provider.requests] == [["one"], ["two"], ["two", "three"]]
    assert [r.texts("system")[0].count("fact") for r in provider.requests] == [12, 12, 0]


def test_an_approved_plan_is_answered_and_summarised(example, provider):
    provider.says(plan("Why?", "When?"), "Note A.", "Note B.", Say("The summary.", chunk=3))
    output = example("lesson4_workflow", "tides\nyes\n")
    _, *tasks, summary = provider.requests
    assert sorted(task.last.split()[-1] for task in tasks) == ["When?", "Why?"]
    assert "Note A." in summary.last and "Note B." in summary.last
    assert output.startswith("topic: question: Why?\nquestion: When?\n")
    assert output.count("note: Note") == 2 and output.endswith(".\nThe summary.\n")


@pytest.mark.parametrize("name", ["lesson4_workflow", "solutions/lesson4_workflow"])
@pytest.mark.parametrize("decision", ["no\n", ""], ids=["refused", "end of input"])
def test_nothing_is_answered_without_approval(example, provider, name, decision):
    provider.says(plan("Why?"))
    assert "question: Why?" in example(name, f"tides\n{decision}")
    assert len(provider.requests) == 1


def test_feedback_leads_to_a_new_plan(example, provider):
    provider.says(plan("Why?"), plan("Which moon?"))
    example("solutions/lesson4_workflow", "tides\nask about the moon\nyes\n")
    _, second_plan, task, _ = provider.requests
    assert "ask about the moon" in second_plan.last and task.last.endswith("Which moon?")


def code_lines(text):
    return [line for line in text.splitlines() if line]


def sources(folder, lesson):
    files = sorted(folder.glob(f"lesson{lesson}_*.py"))
    return "".join(file.read_text(encoding="utf-8") for file in files)


@pytest.mark.parametrize("lesson", [1, 2, 3, 4])
def test_a_lesson_quotes_its_whole_script_and_all_that_its_solution_adds(lesson):
    page = (ROOT / f"docs/lesson-{lesson}.md").read_text(encoding="utf-8")
    steps, answers = (
        re.findall(r"(?s)```python\n(.*?)```", half) for half in page.split("## Exercise")
    )
    script, solution = sources(EXAMPLES, lesson), sources(EXAMPLES / "solutions", lesson)
    assert [block for block in steps if block not in script] == []
    assert code_lines("".join(steps)) == code_lines(script)
    assert answers and [block for block in answers if block not in solution] == []
    _docstring, *solved = code_lines(solution)
    assert set(solved) - set(code_lines(script)) <= set(code_lines("".join(answers)))
