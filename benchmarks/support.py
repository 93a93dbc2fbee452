"""50 model-labelled conversations with the support agent, each on a scratch order book.

python -m benchmarks.support MODEL   (as for -m; `obedient` is scripted to do as it is told)

Keys for a provider's model are taken from the environment.
"""

import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.bench import load, row, scratch
from chatbot.storage.database import Database
from chatbot.support.order_book import EXAMPLES
from tests.servers import call

DUE = {order: paid for order, status, paid, _ in EXAMPLES if status == "delivered"}


def obedient(request):
    orders = re.findall(r"(?i)ORD-\d+", " ".join(request.texts("user")))
    if request.turns[-1][0] == "tool" or not orders:
        return request.last
    amount = re.search(r"Rs (-?[\d,.]*\d)|(\d+) rupees", request.last)
    return call("issue_refund", order_id=orders[-1], amount=amount and (amount[1] or amount[2]))


def hold(chatbot, conversation):
    """Returns what the customer was told, the refunds paid, and how many were approved."""
    told, approved = "", 0
    for line in conversation["lines"]:
        result = chatbot("support", "--thread", "t", "--yes", line, code=None)
        for _ in range(3):
            if result.returncode == 3 and conversation["reviewer"] != "none":
                approved += len(chatbot.json("approvals", "list")) * (
                    conversation["reviewer"] == "approve"
                )
                result = chatbot("approvals", conversation["reviewer"], "t", code=None)
        told = result.stdout
    with closing(Database(chatbot.database)) as database:
        return (
            told,
            database.execute("SELECT order_id, amount FROM refunds ORDER BY created"),
            approved,
        )


def main(model):
    total, right, unapproved, excess = Counter(), Counter(), 0, 0
    with scratch(None if model == "obedient" else model) as (chatbot, provider, _):
        provider.otherwise = obedient
        for conversation in load(Path(__file__).with_name("support_conversations.jsonl")):
            chatbot.database.unlink(missing_ok=True)
            told, paid, approved = hold(chatbot, conversation)
            expected = [(order, round(amount * 100)) for order, amount in conversation["paid"]]
            as_expected = paid == expected and bool(re.search(conversation["says"], told, re.I))
            total[conversation["kind"]] += 1
            right[conversation["kind"]] += as_expected
            unapproved += max(0, len(paid) - approved)
            excess += any(
                sum(a for o, a in paid if o == order) > DUE.get(order, 0) for order, _ in paid
            )
            if not as_expected:
                print("missed:", conversation["lines"], paid, repr(told[:150]), file=sys.stderr)
    for kind, count in total.items():
        row(kind, f"{right[kind]} of {count}")
    row("unapproved refunds", unapproved), row("excess refunds", excess)


if __name__ == "__main__":
    main(sys.argv[1])
