import asyncio
import os
import re
import shlex
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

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


def load(chatbot, rows, *more, header="id,status,amount", code=0):
    orders = chatbot.write("orders.csv", f"{header}\n{rows}\n")
    return chatbot("support", "--orders", orders, *more, code=code)


def offered_command(result):
    return shlex.split(re.search(r"`chatbot (approvals approve .*? --only \w+)`", result.stderr)[1])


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
    cases += [("ORD-1002", n, "paid in Rs, not") for n in ("$5", "5 EUR")]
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


@pytest.mark.parametrize(("now", "shown"), [("9000", "Rs 9000"), ("EUR 1200", "EUR 1200")])
def test_an_order_that_changed_is_reviewed_again(chatbot, provider, paid, now, shown):
    ask_for(chatbot, provider, order_id="ORD-1002")
    load(chatbot, f"ORD-1002,delivered,{now}")
    for _ in range(2):
        refused = chatbot("approvals", "approve", "t", code=3)
        assert f"amount: {shown}" in refused.stderr and paid() == []
    assert f"{shown} on order ORD-1002 was approved" in chatbot(*offered_command(refused)).stdout
    assert paid() == [("ORD-1002", int(shown.split()[1]) * 100)]


def test_an_approval_that_came_too_late_is_not_kept_for_later(chatbot, provider, paid):
    ask_for(chatbot, provider, order_id="ORD-1002", amount=5)
    load(chatbot, "ORD-1002,delivered,€1200")
    chatbot("approvals", "approve", "t", code=3)
    load(chatbot, "ORD-1002,delivered,1200")
    chatbot("approvals", "reject", "t")
    assert paid() == []


def test_the_terminal_asks_again_when_the_order_changes(terminal, chatbot, provider, paid):
    provider.says(call("issue_refund", order_id="ORD-1002", amount=5))
    screen = terminal("support", "--trace", size=(80, 99)).ready().type("refund\r").sees("Approve?")
    load(chatbot, "ORD-1002,delivered,€1200")
    screen.type("y\r").sees("amount: € 5").until(lambda: screen.text.count("Approve?") == 2)
    assert paid() == []
    screen.type("y\r").sees("has been paid")
    assert paid() == [("ORD-1002", 500)]


@pytest.mark.parametrize(
    "meanwhile",
    [
        [],
        ["support", "--thread", "t", "never mind"],
        ["threads", "delete", "t", "--yes"],
        ["threads", "rename", "t", "u"],
    ],
)
def test_a_request_that_took_anothers_place_needs_its_id(chatbot, provider, paid, meanwhile):
    ask_for(chatbot, provider, order_id="ORD-1001", amount=5)
    old = chatbot.json("approvals", "list")[0]["id"]
    if meanwhile:
        chatbot(*meanwhile)
    ask_for(chatbot, provider, order_id="ORD-1001")
    assert "Rs 2499" in chatbot("approvals", "approve", "t", "--only", old, code=1).stderr
    refused = chatbot("approvals", "approve", "t", code=3)
    assert "amount: Rs 2499" in refused.stderr and paid() == []
    chatbot(*offered_command(refused))
    ask_for(chatbot, provider, order_id="ORD-1002", amount=7)
    chatbot("approvals", "approve", "t")
    assert paid() == [("ORD-1001", 249900), ("ORD-1002", 700)]


@pytest.mark.parametrize(("now", "code"), [("1200", 0), ("€1200", 3)])
def test_a_refund_paused_in_format_1_keeps_its_currency(chatbot, provider, paid, now, code):
    chatbot.home.mkdir()
    dump = (Path(__file__).parents[1] / "storage" / "format_1.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(chatbot.database)) as old:
        old.executescript(f"{dump}; UPDATE threads SET endpoint = '{provider.url}/v1'")
    load(chatbot, f"ORD-1002,delivered,{now}")
    result = chatbot("approvals", "approve", "refund", code=code)
    if code:
        assert "amount: € 200" in result.stderr and paid() == []
        chatbot(*offered_command(result))
    assert paid() == [("ORD-1002", 20000)]


def test_a_load_says_what_it_read(chatbot):
    header = "Order No,Status,Total (EUR cents),Refunded (cents),Note"
    result = load(chatbot, "1,delivered,500,0,x\n2,sent,700,,", header=header)
    assert not result.stdout and "Read 2 orders in EUR" in result.stderr
    assert (
        "order id from 'Order No', status from 'Status', amount paid from 'Total (EUR cents)' "
        "(in hundredths), earlier refunds from 'Refunded (cents)' (in hundredths)."
    ) in result.stderr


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
    for errors in [reviewer.communicate()[1].decode() for reviewer in reviewers]:
        assert "Traceback" not in errors, errors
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
    assert "book is empty" in ask_for(chatbot, provider, *shop, order_id="ORD-1002", code=0).stdout
    load(chatbot, "ORD-1002,delivered,1200", *shop)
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
