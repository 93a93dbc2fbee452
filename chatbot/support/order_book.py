"""A shop's order book, and the rules for refunds. No prompt can change them."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import TypedDict

from chatbot.errors import ChatbotError
from chatbot.storage.database import Database, now
from chatbot.support.money import Money, code, may_mean
from chatbot.support.order_file import ListedOrder, OrderFile
from chatbot.text import fold, storable

UNLISTED = "no longer in the order book"
SPREADSHEET_DIGITS = 15
EXAMPLES = [
    ("ORD-1001", "delivered", 2499_00, "Rs"),
    ("ORD-1002", "delivered", 1200_00, "Rs"),
    ("ORD-1003", "processing", 799_00, "Rs"),
]


@dataclass(frozen=True)
class Order:
    id: str
    status: str
    paid: int  # in hundredths, like every amount here
    currency: str
    refunded: int

    def money(self, amount: int) -> str:
        return written(amount, self.currency)


class Refund(TypedDict):
    """What a reviewer approves. It is a plain dict because checkpoints hold it."""

    order_id: str
    amount: int
    currency: str
    order_paid: int


def written(amount: int, currency: str) -> str:
    return f"{currency} {Decimal(amount) / 100:.2f}".removesuffix(".00").strip()


def order_key(order_id: str) -> str:
    return fold(storable(order_id)).replace("\0", "").strip().upper()


def _plain(order_id: str) -> str:
    """An id without what a spreadsheet adds to a number or takes from it."""
    return re.sub(r"(?<!\d)0+(?=\d)|\.0+$", "", re.sub(r"[#'=\",\s]", "", order_id))


def _resaved(order_id: str) -> set[str]:
    """The plain forms that an id may have after a spreadsheet has saved it."""
    plain = _plain(order_id)
    rounded = plain[:SPREADSHEET_DIGITS].ljust(len(plain), "0")
    return {plain, rounded} if plain.isdigit() else {plain}


class Orders:
    def __init__(self, database: Database) -> None:
        self.database = database

    def load(self, file: OrderFile) -> None:
        """Make this the order book. Refunds already counted stay counted against their orders."""
        execute = self.database.execute
        with self.database.transaction():
            refunded = {order.id: order for order in self._select("refunded > 0")}
            self._check_ids(file, refunded)
            execute("DELETE FROM orders WHERE refunded = 0")
            execute("UPDATE orders SET status = ?", [UNLISTED])
            for listed in file.orders:
                key, total = order_key(listed.id), listed.refunded
                if key in refunded:
                    total = self._refunded_in_all(refunded[key], listed, file)
                execute(
                    """INSERT INTO orders (id, status, paid, currency, refunded)
                    VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET status = excluded.status,
                    paid = excluded.paid, currency = excluded.currency,
                    refunded = excluded.refunded""",
                    [key, listed.status, listed.paid, listed.currency, total],
                )

    def get(self, order_id: str) -> Order:
        with self.database.transaction():
            if not self.database.execute("SELECT 1 FROM orders LIMIT 1"):
                if self.database.shared:
                    raise ChatbotError("The order book is empty. Load it with --orders FILE.csv.")
                for example in EXAMPLES:
                    sql = "INSERT INTO orders (id, status, paid, currency) VALUES (?, ?, ?, ?)"
                    self.database.execute(sql, example)
            if not (found := self._select("id = ?", order_key(order_id))):
                raise ChatbotError(f"There is no order {order_key(order_id)}.")
        return found[0]

    def check(self, order_id: str, asked: Money | None) -> Refund:
        """The refund, if the rules allow it. No amount means all that is left."""
        order = self.get(order_id)
        left = order.paid - order.refunded
        if order.status != "delivered":
            raise ChatbotError(f"{order.id} is {order.status}. Only a delivered order is refunded.")
        if not order.paid:
            raise ChatbotError(f"Nothing was paid for {order.id}, so nothing can be refunded.")
        if not left:
            raise ChatbotError(f"Nothing is left to refund on {order.id}.")
        # An earlier release loaded such ids without a word.
        for unlisted in self._select("status = ?", UNLISTED):
            if _plain(order.id) in _resaved(unlisted.id):
                raise ChatbotError(f"{order.id} may be {unlisted.id}, which has had a refund.")
        asked = asked or Money(left, "")
        if asked.currency and not may_mean(asked.currency, order.currency):
            raise ChatbotError(f"{order.id} was paid in {order.currency}, not {asked.currency}.")
        if asked.hundredths <= 0:
            raise ChatbotError("A refund must be more than zero.")
        if asked.hundredths > left:
            raise ChatbotError(f"At most {order.money(left)} can be refunded on {order.id}.")
        amount, currency = asked.hundredths, order.currency
        return Refund(order_id=order.id, amount=amount, currency=currency, order_paid=order.paid)

    def paid_for(self, call: str) -> int | None:
        rows = self.database.execute("SELECT amount FROM refunds WHERE call = ?", [call])
        return rows[0][0] if rows else None

    def pay(self, call: str, refund: Refund) -> bool:
        """Pay once for this call, however often it runs, unless the order has changed."""
        with self.database.transaction():  # which has no rival writer
            if self.paid_for(call) is not None:
                return True
            order, amount = self.get(refund["order_id"]), refund["amount"]
            same_currency = code(order.currency) == code(refund["currency"])
            if order.paid != refund["order_paid"] or not same_currency:
                return False
            self.check(order.id, Money(amount, ""))
            sql = "UPDATE orders SET refunded = refunded + ? WHERE id = ?"
            self.database.execute(sql, [amount, order.id])
            sql = "INSERT INTO refunds VALUES (?, ?, ?, ?)"
            self.database.execute(sql, [call, order.id, amount, now()])
            return True

    def shown_in_format_1(self, thread_id: str, order_id: str, amount: int) -> Refund:
        """That format's checkpoints hold only the amount. The currency is in the shown request."""
        order = self.get(order_id)
        pending = self.database.value("SELECT pending FROM threads WHERE id = ?", [thread_id])
        shown = [request["details"] for request in json.loads(pending or "{}").get("requests", [])]
        currencies = {d["amount"].rpartition(" ")[0] for d in shown if d["order_id"] == order.id}
        # No order is in the empty currency, so in doubt the reviewer is asked again.
        currency = currencies.pop() if len(currencies) == 1 else ""
        return Refund(order_id=order.id, amount=amount, currency=currency, order_paid=order.paid)

    def _check_ids(self, file: OrderFile, refunded: dict[str, Order]) -> None:
        """A refunded order that came back under another spelling would be refunded again."""
        originals = {form: order_id for order_id in refunded for form in _resaved(order_id)}
        listed = {order_key(order.id): order for order in file.orders}
        for key, order in listed.items():
            original = originals.get(_plain(key))
            if key in refunded or not original:
                continue
            if not (original in listed and self._select("id = ?", key)):  # known as two orders
                raise order.row.refusal(
                    file.id_column,
                    f"{key} looks like {original}, which has had a refund. Spreadsheets drop zeros "
                    f"and digits from ids: write it as {original}.",
                )

    def _refunded_in_all(self, known: Order, listed: ListedOrder, file: OrderFile) -> int:
        if code(listed.currency) != code(known.currency) or listed.paid < known.refunded:
            raise listed.row.refusal(
                file.amount_column,
                f"{known.money(known.refunded)} has been refunded on {known.id}, so "
                f"{written(listed.paid, listed.currency)} cannot be what was paid. "
                "Correct the row, or leave it out.",
            )
        sql = "SELECT amount FROM refunds WHERE order_id = ? ORDER BY created"
        totals = [0, *accumulate(row[0] for row in self.database.execute(sql, [known.id]))]
        here = int(totals[-1])
        # The file's figure is a running total, which may not have the latest refunds paid here.
        elsewhere = known.refunded - here
        included = max((paid for paid in totals if elsewhere + paid <= listed.refunded), default=0)
        return min(listed.paid, max(elsewhere, listed.refunded - included) + here)

    def _select(self, where: str, *values: str) -> list[Order]:
        sql = f"SELECT id, status, paid, currency, refunded FROM orders WHERE {where}"
        return [Order(*row) for row in self.database.execute(sql, values)]
