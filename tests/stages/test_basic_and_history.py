from tests.servers import Say


def test_basic_sends_each_query_alone(chatbot, provider, protocol):
    result = chatbot("basic", stdin="one\n\ntwo\n")
    assert result.stdout == "answer: You said: one\nanswer: You said: two\n"
    assert [request.texts("user") for request in provider.requests] == [["one"], ["two"]]
    assert not chatbot.database.exists()


def test_history_sends_everything_and_stops_at_five(chatbot, provider, protocol):
    result = chatbot("history", stdin="".join(f"{n}\n" for n in range(8)))
    assert provider.requests[-1].texts("user") == list("01234")
    assert len(provider.requests[-1].texts("assistant")) == 4
    assert "iteration limit of 5" in result.stderr


def test_the_cap_can_be_moved_or_lifted(chatbot):
    assert chatbot("history", "--max-turns", 0, stdin="a\n" * 7).stdout.count("answer:") == 7
    assert chatbot("chat", "--max-turns", 2, stdin="a\n" * 7).stdout.count("answer:") == 2


def test_a_failed_turn_neither_counts_nor_ends_the_chat(chatbot, provider):
    provider.says("first", Say("bad", status=400))
    result = chatbot("history", "--max-turns", 2, stdin="a\nb\nc\nd\n", code=1)
    assert result.stdout == "answer: first\nanswer: You said: c\n"
    assert provider.requests[-1].texts("user") == ["a", "b", "c"]


def test_the_budget_ends_the_run_cleanly(chatbot):
    result = chatbot("history", "--budget", 200, stdin="a\nb\nc\n")
    assert result.stdout.count("answer:") == 2
    assert "budget of 200 tokens is spent" in result.stderr


def test_context_limits_what_is_sent(chatbot, provider):
    result = chatbot(
        "history", "--context", 200, stdin="".join(f"{n} {'x' * 200}\n" for n in range(4))
    )
    assert provider.requests[-1].texts("user")[0][0] != "0"
    assert "no longer fit" in result.stderr
