import pytest

from chatbot.errors import ChatbotError
from chatbot.storage.database import Database
from chatbot.support.money import Money
from chatbot.support.order_book import Orders
from chatbot.support.order_file import OrderFile


@pytest.fixture
def orders():
    return Orders(Database())


@pytest.fixture
def load(orders, tmp_path):
    def load(*rows):
        (file := tmp_path / "orders.csv").write_text("\n".join(["id,status,paid,refunded", *rows]))
        orders.load(OrderFile(file))

    return load


def refund(orders, order_id, amount):
    assert orders.pay(f"{order_id} {amount}", orders.check(order_id, Money(amount * 100, "")))


@pytest.mark.parametrize(
    ("in_file", "in_all"),
    [("", 450), (300, 450), (320, 470), (400, 450), (450, 450), (600, 600), (1000, 1000)],
)
def test_each_refund_counts_once_however_old_the_file_is(orders, load, in_file, in_all):
    load("A,delivered,1000,300")
    refund(orders, "A", 100)
    refund(orders, "A", 50)
    for _ in range(2):
        load(f"A,delivered,1000,{in_file}")
        assert orders.get("A").refunded == in_all * 100


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("00123", "123"),
        ("123", "00123"),
        ("00123", "123.0"),
        ("00123", "'00123"),
        ("A-007", "A-7"),
        ("1234567890123456", "1234567890123450"),
    ],
)
def test_a_refunded_order_cannot_return_under_a_mangled_id(orders, load, first, again):
    load(f"{first},delivered,10")
    refund(orders, first, 10)
    load("B,delivered,10")
    with pytest.raises(ChatbotError, match=f"line 2, column 1.*looks like {first}"):
        load(f"{again},delivered,10")
    assert orders.get("B").status == "delivered"


def test_a_mangled_id_that_is_in_the_book_already_is_not_refunded(orders, load):
    load("00123,delivered,10")
    refund(orders, "00123", 10)
    load("B,delivered,10")
    orders.database.execute("UPDATE orders SET id = '123' WHERE id = 'B'")
    with pytest.raises(ChatbotError, match="123 may be 00123"):
        orders.check("123", None)


def test_ids_that_were_always_listed_together_are_two_orders(orders, load):
    rows = "07,delivered,10", "7,delivered,20"
    load(*rows)
    refund(orders, "07", 10)
    load(*rows)
    assert orders.check("7", None)["amount"] == 2000


@pytest.mark.parametrize("paid", ["EUR 10", "4"])
def test_a_reload_cannot_contradict_a_refund(orders, load, paid):
    load("A,delivered,10")
    refund(orders, "A", 5)
    with pytest.raises(ChatbotError, match=r"line 2, column 3.*Rs 5 has been refunded"):
        load(f"A,delivered,{paid}")
