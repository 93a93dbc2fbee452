from tests.servers import Say, call

TWO = Say(calls=[("search_web", {"query": "a"}), ("search_web", {"query": "b"})])


def test_a_pause_survives_a_restart(chatbot, provider, web, protocol):
    provider.says(call("search_web", query="tides"), "At noon.")
    paused = chatbot("chat", "--thread", "t", "--confirm-tools", "when?", code=3)
    assert "chatbot approvals approve t" in paused.stderr and not web.visits
    [request] = chatbot.json("approvals", "list")
    assert (request["thread"], request["details"]) == ("t", {"query": "tides"})
    assert chatbot("approvals", "approve", "t").stdout == "At noon.\n"
    assert len(web.visits) == 1 and chatbot.json("approvals", "list") == []
    assert "Nothing" in chatbot("approvals", "approve", "t", code=1).stderr


def test_each_decision_reaches_its_own_call(chatbot, provider, web):
    provider.says(TWO, "Done.")
    chatbot("chat", "--thread", "t", "--confirm-tools", "go", code=3)
    ids = {r["details"]["query"]: r["id"] for r in chatbot.json("approvals", "list")}
    chatbot("approvals", "approve", "t", "--only", ids["b"], code=3)
    chatbot("approvals", "reject", "t", "--reason", "too nosy")
    assert [visit[10] for visit in web.visits] == ["b"]
    assert ("tool", "Declined: too nosy", ["call_1_0"]) in provider.requests[-1].turns


def test_the_next_call_pauses_again(chatbot, provider):
    provider.says(call("search_web", query="a"), call("search_web", query="b"))
    chatbot("chat", "--thread", "t", "--confirm-tools", "go", code=3)
    assert "query: b" in chatbot("approvals", "approve", "t", code=3).stderr


def test_a_new_message_declines_what_was_pending(chatbot, provider, web):
    provider.says(TWO)
    chatbot("chat", "--confirm-tools", "go", code=3)
    assert chatbot("chat", "-c", "never mind").stdout == "You said: never mind\n"
    assert not web.visits and chatbot.json("approvals", "list") == []


def test_yes_approves_in_advance_and_an_unsaved_stage_declines(chatbot, provider, web):
    provider.says(TWO, "Done.", TWO, "Done.")
    chatbot("search", "--confirm-tools", "go")
    assert not web.visits
    chatbot("search", "--confirm-tools", "-y", "go")
    assert len(web.visits) == 2


def test_a_terminal_asks_and_remembers_always(terminal, provider, web):
    provider.says(call("search_web", query="a"), call("search_web", query="b"), "Done.")
    screen = terminal("chat", "--confirm-tools").ready().type("go\r").sees("Approve?")
    screen.type("a\r").sees("answer: Done.")
    assert len(web.visits) == 2 and screen.text.count("Approve?") == 1
