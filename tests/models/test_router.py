"""How a tool is chosen for a small model, against a stand-in for llama.cpp's odds."""

import asyncio
import json

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from chatbot.models.embedded.router import Router
from chatbot.tools.calls import traits


@tool
def search_web(query: str) -> str:
    """Search the web."""


@traits(fits=lambda message: 20 if "insurance" in message else 1)
@tool
def search_notes(query: str) -> str:
    """Search the user's notes."""


@traits(quoted={"order_id": "What is the order number?", "amount": "How much?"})
@tool
def refund(order_id: str, amount: float | None = None) -> str:
    """Refund an order."""


@tool
def leave() -> str:
    """End the chat."""


class Model:
    """Has these odds for an action's first token and for the one after `search`."""

    def __init__(self, first, after_search=None, writes='{"query": "x"}'):
        self.first, self.after_search, self.writes = first, after_search, writes
        self.schemas = []

    async def begin_routing_with(self, prefix):
        pass

    async def odds(self, prompt, slot):
        return self.after_search if prompt.endswith(" search") else self.first

    async def post(self, path, json_schema=None, **_):
        self.schemas.append(json_schema)
        return {"content": self.writes}


async def as_prompt(task):
    return task


def step(model, *messages, forced=None):
    messages = [HumanMessage(m) if isinstance(m, str) else m for m in messages]
    router = Router([search_web, search_notes, refund, leave])
    call = asyncio.run(router.next_call(model, messages, as_prompt, forced))
    return (call["name"], call["args"]) if isinstance(call, dict) else call


def refunding(**arguments):
    return Model({" refund": 0.9}, writes=json.dumps(arguments))


def test_the_likeliest_action_is_taken_and_other_words_do_not_count():
    assert step(Model({" banana": 0.6, " reply": 0.3, " leave": 0.1}), "hi") is None
    assert step(Model({" banana": 0.6, " reply": 0.1, " leave": 0.3}), "bye") == ("leave", {})
    assert step(Model({" banana": 1}), "hi") is None


def test_names_that_begin_alike_are_told_apart_and_the_schema_shapes_the_arguments():
    model = Model({" search": 0.9, " reply": 0.1}, {"_notes": 0.3, "_web": 0.7})
    assert step(model, "news?") == ("search_web", {"query": "x"})
    [schema] = model.schemas
    assert list(schema["properties"]) == ["query"] and not schema["additionalProperties"]


def test_notes_that_have_something_on_the_message_are_searched_unasked():
    model = Model({" reply": 0.7, " search": 0.3}, {"_notes": 0.5, "_web": 0.5})
    assert step(model, "When does my insurance renew?")[0] == "search_notes"
    assert step(model, "Who wrote Emma?") is None


def test_a_forced_choice_overrules_the_odds():
    assert step(Model({" reply": 1}), "hi", forced="search_web")[0] == "search_web"


def test_a_missing_order_number_is_asked_for_and_then_used():
    model = refunding(order_id="ORD-1002")
    question = step(model, "I want a refund")
    assert question == "What is the order number?"
    call = step(model, "I want a refund", AIMessage(question), "ord-1002")
    assert call == ("refund", {"order_id": "ORD-1002"})
    turns = [HumanMessage("I want a refund"), AIMessage(question), HumanMessage("ord-1002")]
    assert Router([refund]).prompt(turns).endswith("Message: I want a refund ord-1002")


def test_an_amount_counts_only_if_the_user_gave_it():
    model = refunding(order_id="A7", amount=1200.0)
    assert step(model, "Refund 1,200 on A7")[1] == {"order_id": "A7", "amount": 1200}
    assert step(model, "Refund A7")[1] == {"order_id": "A7"}


def test_an_amount_of_nothing_does_not_become_a_refund_of_everything():
    model = refunding(order_id="A100", amount=0)
    assert step(model, "Refund Rs 0 on A100")[1] == {"order_id": "A100", "amount": 0}
    assert step(model, "Refund A100")[1] == {"order_id": "A100"}


def test_an_amount_that_was_miscopied_or_left_out_is_asked_for():
    for model in refunding(order_id="A7", amount=120), refunding(order_id="A7"):
        assert step(model, "Refund 1,200 on A7") == "How much?"


def test_the_order_of_the_turn_before_does_not_stand_in_for_a_new_one():
    model, before = refunding(order_id="A-7"), ("Refund A-7", AIMessage("Done."))
    assert step(model, *before, "And B-8?") == "What is the order number?"
    assert step(model, *before, "Again, please")[1] == {"order_id": "A-7"}


def test_what_was_told_before_is_shown_with_a_question_about_it():
    router, told = Router([search_web]), [HumanMessage("My aunt lives in Oslo."), AIMessage("Oh.")]
    prompt = router.prompt([*told, HumanMessage("Where does my aunt live?")])
    assert prompt.endswith("Known: My aunt lives in Oslo.")
    assert router.prompt([*told, HumanMessage("Who wrote Emma?")]).endswith("Emma?")


def test_arguments_that_were_cut_off_make_no_call():
    assert step(Model({" refund": 1}, writes='{"order_id": "A'), "Refund A7") is None


def test_a_second_call_may_follow_but_not_the_same_again():
    call = {"name": "refund", "args": {"order_id": "A7"}, "id": "1"}
    turn = "Refund A7 and B8", AIMessage("", tool_calls=[call]), ToolMessage("ok", tool_call_id="1")
    same, other = refunding(order_id="A7"), refunding(order_id="B8")
    for model in same, other:
        model.first |= {'"}': 0.1, ";": 0.1}
    assert step(other, *turn) == ("refund", {"order_id": "B8"})
    assert step(same, *turn) is None


def test_after_a_failed_call_no_other_tool_is_tried():
    call = {"name": "refund", "args": {"order_id": "A7"}, "id": "1"}
    failure = ToolMessage("no", tool_call_id="1", status="error")
    model = Model({" refund": 0.8, " leave": 0.15, " reply": 0.05})
    assert step(model, "A7", AIMessage("", tool_calls=[call]), failure) is None


def test_the_turn_before_is_in_view_and_the_system_message_is_not():
    router, system = Router([search_web]), SystemMessage("Be kind.")
    assert router.prompt([system, HumanMessage("hi")]) == f"{router.prefix}\nMessage: hi"
    prompt = router.prompt(
        [system, HumanMessage("Rain?"), AIMessage("Where?"), HumanMessage("Oslo")]
    )
    assert "Rain?" in prompt and "Where?" in prompt and "Be kind" not in prompt


def test_a_search_that_found_nothing_is_tried_once_in_other_words():
    def searched(query):
        call = {"name": "search_notes", "args": {"query": query}, "id": query}
        result = ToolMessage("", tool_call_id=query, response_metadata={"sources": []})
        return AIMessage("", tool_calls=[call]), result

    model = Model({" reply": 1})
    assert step(model, "Zahnarzt?", *searched("a")) == ("search_notes", {"query": "x"})
    assert step(model, "Zahnarzt?", *searched("a"), *searched("b")) is None


def test_what_past_threads_lack_is_looked_for_in_the_notes():
    threads = traits(transient=True)(search_web.model_copy(update={"name": "search_threads"}))
    router = Router([threads, traits(on_a_guess=True)(search_notes.model_copy())])
    call = {"name": "search_threads", "args": {"query": "dentist"}, "id": "1"}
    nothing = ToolMessage("", tool_call_id="1", response_metadata={"sources": []})
    turn = [HumanMessage("When did we say?"), AIMessage("", tool_calls=[call]), nothing]
    assert asyncio.run(router.next_call(Model({}), turn, as_prompt))["name"] == "search_notes"


def test_the_one_argument_of_a_tool_that_takes_words_is_written_as_text():
    @traits(takes_words=True)
    @tool
    def note(fact: str) -> str:
        """Keep a fact."""

    model = Model({" note": 1}, writes="I row")
    call = asyncio.run(Router([note]).next_call(model, [HumanMessage("I row.")], as_prompt))
    assert call["args"] == {"fact": "I row"}


def test_a_tools_own_examples_are_shown_after_the_general_ones():
    @traits(example_calls={"is A7 on its way?": {"order_id": "A7"}})
    @tool
    def track(order_id: str) -> str:
        """Find an order."""

    assert Router([track]).prefix.endswith('is A7 on its way?\nAction: track {"order_id": "A7"}\n')
