"""A shop's order book, and the rules for refunds. No prompt can change them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from chatbot.errors import ChatbotError
from chatbot.storage.database import Database, now
from chatbot.text import fold, storable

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
        return f"{self.currency} {Decimal(amount) / 100:.2f}".removesuffix(".00").strip()


def order_key(order_id: str) -> str:
    return fold(storable(order_id)).replace("\0", "").strip().upper()


def hundredths(amount: object) -> int:
    try:
        exact = Decimal(re.sub(r",(?=(\d\d,)*\d{3}\b)", "", str(amount).strip(", "))) * 100
        if exact == exact.to_integral_value() and abs(exact) < 10**15:
            return int(exact)
    except ArithmeticError:
        pass
    raise ChatbotError(f"{amount} is not an amount of money with at most two decimals.")


class Orders:
    def __init__(self, database: Database) -> None:
        self.database = database

    def load(self, rows: Iterable[tuple[str, str, int, str]]) -> None:
        """Make these the order book. Refunds already paid stay counted against their orders."""
        execute = self.database.execute
        with self.database.transaction():
            execute("DELETE FROM orders WHERE refunded = 0")
            execute("UPDATE orders SET status = 'no longer in the order book'")
            refunded = dict(execute("SELECT id, refunded FROM orders"))
            for order_id, status, paid, currency in rows:
                if paid < refunded.get(key := order_key(order_id), 0):
                    raise ChatbotError(f"More was refunded on {key} than the file says was paid.")
                execute(
                    """INSERT INTO orders (id, status, paid, currency) VALUES (?, ?, ?, ?)
                    ON CONFLICT (id) DO UPDATE SET status = excluded.status, paid = excluded.paid,
                    currency = excluded.currency""",
                    [key, status, paid, currency],
                )

    def get(self, order_id: str) -> Order:
        with self.database.transaction():
            if not self.database.execute("SELECT 1 FROM orders LIMIT 1"):
                self.load(EXAMPLES)
            sql = "SELECT id, status, paid, currency, refunded FROM orders WHERE id = ?"
            if not (rows := self.database.execute(sql, [order_key(order_id)])):
                raise ChatbotError(f"There is no order {order_key(order_id)}.")
        return Order(*rows[0])

    def check(self, order_id: str, amount: int | None) -> tuple[Order, int]:
        """The order and the amount, if the rules allow it. No amount means all that is left."""
        order = self.get(order_id)
        left = order.paid - order.refunded
        if order.status != "delivered":
            raise ChatbotError(f"{order.id} is {order.status}. Only a delivered order is refunded.")
        if not left:
            raise ChatbotError(f"Nothing is left to refund on {order.id}.")
        if amount is not None and amount <= 0:
            raise ChatbotError("A refund must be more than zero.")
        if amount is not None and amount > left:
            raise ChatbotError(f"At most {order.money(left)} can be refunded on {order.id}.")
        return order, amount or left

    def paid_for(self, call: str) -> int | None:
        amount: int | None = self.database.value(
            "SELECT amount FROM refunds WHERE call = ?", [call]
        )
        return amount

    def refund(self, call: str, order_id: str, amount: int) -> None:
        """Pay once for this call, however often it runs. A transaction has no rival writer."""
        with self.database.transaction():
            if self.paid_for(call) is None:
                order, _ = self.check(order_id, amount)
                sql = "UPDATE orders SET refunded = refunded + ? WHERE id = ?"
                self.database.execute(sql, [amount, order.id])
                sql = "INSERT INTO refunds VALUES (?, ?, ?, ?)"
                self.database.execute(sql, [call, order.id, amount, now()])
