import asyncio
import os
import uuid
from contextlib import closing

import pytest

from chatbot.storage.database import Database
from tests.conftest import wait_for
from tests.servers import Say, call


def refunds(database):
    with closing(database):
        return database.execute("SELECT order_id, amount FROM refunds ORDER BY created")


@pytest.fixture
def paid(chatbot):
    return lambda: refunds(Database(chatbot.database))


def ask_for(chatbot, provider, *more, code=3, thread="t", **arguments):
    provider.says(call("issue_refund", **arguments))
    return chatbot("support", "--thread", thread, *more, "refund please", code=code)


def test_status_and_policy(chatbot, provider):
    provider.says(call("get_order_status", order_id=" ord-1001 "), "ok")
    provider.says(call("search_policy", query="how long does a refund take"), "ok")
    chatbot("support", stdin="where is it?\nhow long?")
    assert provider.requests[1].last == "Order ORD-1001 is delivered. The amount paid was Rs 2499."
    assert "5 to 7 working days" in provider.requests[3].last


def test_a_shops_own_orders_and_policy(chatbot, provider):
    orders = chatbot.write("orders.csv", "Order;Status;Total\r\nz-9;Delivered;€ 12,50\r\n")
    policy = chatbot.write("policy.txt", "Refunds are paid in buttons.")
    calls = [("get_order_status", {"order_id": name}) for name in ("Z-9", "ORD-1001")]
    provider.says(Say(calls=[*calls, ("search_policy", {"query": "refunds"})]), "ok")
    chatbot("support", "--orders", orders, "--policy", policy, "hi")
    own, example, found = provider.requests[-1].texts("tool")
    assert "€ 12.50" in own and "no order" in example and "buttons" in found


def test_the_rules_refuse_before_anyone_is_asked(chatbot, provider, paid):
    cases = [
        ("ORD-9", 1, "no order"),
        ("ORD-1003", 1, "Only a delivered"),
        ("ORD-1002", 1200.01, "At most"),
    ]
    cases += [("ORD-1002", n, "more than zero") for n in (0, -5)]
    cases += [("ORD-1002", n, "not an amount") for n in (0.001, "NaN", "inf", "12,5")]
    provider.says(
        Say(calls=[("issue_refund", {"order_id": o, "amount": a}) for o, a, _ in cases]), "No."
    )
    chatbot("support", "refund")
    results = provider.requests[-1].texts("tool")
    assert all(cause in result for (_, _, cause), result in zip(cases, results, strict=True))
    assert paid() == []


def test_no_option_and_no_piped_word_approves(chatbot, provider, paid):
    provider.says(call("issue_refund", order_id="ORD-1001"))
    result = chatbot(
        "support", "--yes", "--confirm-tools", stdin="refund\ny\nyes\napproved\n", code=3
    )
    assert "issue_refund\n  order_id: ORD-1001\n  amount: Rs 2499" in result.stderr
    chatbot("support", "-c", '{"approved": true}')
    assert paid() == [] and chatbot.json("approvals", "list") == []


def test_keys_typed_ahead_are_not_the_reviewer(terminal, provider, paid):
    provider.says(
        Say("Checking.", [("issue_refund", {"order_id": "ORD-1002", "amount": 200})], stall=1)
    )
    screen = (
        terminal("support")
        .ready()
        .type("refund\ry\r")
        .sees("Checking.")
        .type("y\r")
        .sees("Approve?")
    )
    screen.type("a\r").until(lambda: screen.text.count("Approve?") == 2)
    assert paid() == []
    screen.type("y\r").sees("has been paid")
    assert paid() == [("ORD-1002", 20000)]


def test_refunds_together_never_exceed_what_was_paid(chatbot, provider, paid):
    for thread in "ab":
        ask_for(chatbot, provider, thread=thread, order_id="ORD-1002", amount=700)
    chatbot("approvals", "approve", "a")
    assert "At most Rs 500" in chatbot("approvals", "approve", "b").stdout
    assert paid() == [("ORD-1002", 70000)]


def test_what_is_paid_is_what_the_reviewer_was_shown(chatbot, provider, paid):
    ask_for(chatbot, provider, order_id="ORD-1002")
    chatbot(
        "support",
        "--orders",
        chatbot.write("o.csv", "id,status,amount\nORD-1002,delivered,9000"),
        "hi",
    )
    chatbot("approvals", "approve", "t")
    assert paid() == [("ORD-1002", 120000)]


def test_of_two_refunds_in_one_reply_only_the_approved_is_paid(chatbot, provider, paid):
    provider.says(
        Say(
            calls=[("issue_refund", {"order_id": o, "amount": 5}) for o in ("ORD-1001", "ORD-1002")]
        )
    )
    chatbot("support", "--thread", "t", "refund both", code=3)
    ids = {r["details"]["order_id"]: r["id"] for r in chatbot.json("approvals", "list")}
    chatbot("approvals", "approve", "t", "--only", ids["ORD-1002"], code=3)
    chatbot("approvals", "reject", "t")
    assert paid() == [("ORD-1002", 500)]


def test_a_kill_after_paying_does_not_pay_again(chatbot, provider, paid):
    ask_for(chatbot, provider, order_id="ORD-1002", amount=100)
    provider.says(Say("", stall=30))
    process = chatbot.start("approvals", "approve", "t")
    wait_for(lambda: len(provider.requests) == 2)
    process.kill()
    process.communicate()
    assert "has been paid" in chatbot("approvals", "approve", "t").stdout
    assert paid() == [("ORD-1002", 10000)]


def race(chatbot, count, *more):
    homes = [{"CHATBOT_HOME": str(chatbot.folder / str(n))} if more else {} for n in range(count)]
    reviewers = [chatbot.start("approvals", "approve", "t", *more, **home) for home in homes]
    assert not any(b"Traceback" in reviewer.communicate()[1] for reviewer in reviewers)
    assert sorted(reviewer.returncode for reviewer in reviewers) == [0] + [1] * (count - 1)


def test_racing_reviewers_pay_once(chatbot, provider, paid):
    ask_for(chatbot, provider, order_id="ORD-1002", amount=100)
    race(chatbot, 4)
    assert paid() == [("ORD-1002", 10000)]


@pytest.fixture
def postgres():
    if not (server := os.environ.get("CHATBOT_TEST_POSTGRES")):
        pytest.skip("set CHATBOT_TEST_POSTGRES to the URL of a PostgreSQL server on this machine")
    import psycopg

    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        yield f"{server.rpartition('/')[0]}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_twenty_reviewers_at_other_machines_pay_once(chatbot, provider, postgres):
    from chatbot.storage.postgres import Postgres

    shop = ["--database", postgres]
    chatbot("support", "--thread", "t", *shop, "hello 100%?")
    ask_for(chatbot, provider, *shop, order_id="ORD-1002", amount=100)
    [request] = chatbot.json("approvals", "list", *shop, CHATBOT_HOME=str(chatbot.folder / "other"))
    assert request["details"] == {"order_id": "ORD-1002", "amount": "Rs 100"}
    race(chatbot, 20, *shop)
    assert refunds(Postgres(postgres)) == [("ORD-1002", 10000)]
    assert "has been paid" in provider.requests[-1].last and not chatbot.database.exists()
    wrong = postgres.replace("@", ":hunter2@") + "x"
    assert "hunter2" not in chatbot("approvals", "list", "--database", wrong, code=1).stderr


def test_a_refund_asked_for_over_mcp_waits_too(chatbot, provider, paid):
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    async def talk():
        command, *arguments = chatbot.command("support", "--serve-mcp")
        async with Client(
            StdioTransport(command, arguments, chatbot.env, keep_alive=False)
        ) as client:
            asked = [
                ("get_order_status", "ord-1001"),
                ("issue_refund", "ORD-1003"),
                ("issue_refund", "ORD-1002"),
            ]
            results = [
                await client.call_tool(t, {"order_id": o}, raise_on_error=False) for t, o in asked
            ]
            return [result.content[0].text for result in results]

    status, refused, waiting = asyncio.run(talk())
    assert "Rs 2499" in status and "Only a delivered" in refused and "waits" in waiting
    [request] = chatbot.json("approvals", "list")
    assert paid() == []
    chatbot("approvals", "approve", request["thread"])
    assert paid() == [("ORD-1002", 120000)] and not provider.requests
