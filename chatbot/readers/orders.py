"""A shop's orders, as a spreadsheet saves them, become rows for the order book."""

import csv
import io
import re
from decimal import Decimal
from pathlib import Path
from unicodedata import normalize

from chatbot.errors import ChatbotError
from chatbot.readers.formats import read_text
from chatbot.text import words

# For each column its names, the most specific first.
COLUMNS = {
    "order_id": ("orderid", "ordernumber", "orderno", "order", "id"),
    "status": ("status", "orderstatus", "state"),
    "amount": ("amountpaid", "amount", "paid", "total", "ordertotal", "price"),
}
DEFAULT_CURRENCY = "Rs"
_CURRENCY = r"(?:[A-Z]{3}|(?i:rs|kr|zł|inr)\.?|[A-Z]{0,2}[$€£¥₹₽₩₺])?"
_MONEY = re.compile(rf"({_CURRENCY})\s*\+?(\d(?:[\d.,'’\s]*\d)?)\s*(?:/-|({_CURRENCY}))")
_GROUPED = r"[1-9]\d{0,2}(?:([.,'’\s])\d{2,3})*?(?:[.,'’\s]\d{3})"


def read_orders(path: Path) -> list[tuple[str, str, int, str]]:
    """(id, status, hundredths paid, currency). One bad row refuses the file."""
    rows, columns, named = _table(normalize("NFKC", read_text(path)), path)
    orders: dict[str, tuple[str, str, int, str]] = {}
    for line, row in rows:
        order_id, status, amount = (row[at].strip() if at < len(row) else "" for at in columns)
        is_total = not status and (not order_id or "total" in order_id.lower())
        if is_total or _header(row):
            continue
        try:
            if not (order_id and status):
                raise ValueError("the order id or the status is missing")
            if any(cell.strip() for cell in row[len(named) :]):
                raise ValueError(
                    "the row has more cells than the header; quote amounts with commas"
                )
            paid, currency = _money(amount)
            if "currency" in named[: len(row)]:
                currency = currency or row[named.index("currency")].strip()
            order = (
                order_id.upper(),
                status.lower().rstrip("."),
                paid,
                currency or DEFAULT_CURRENCY,
            )
            if orders.setdefault(order[0], order) != order:
                raise ValueError(f"{order_id} is listed twice, with different values")
        except ValueError as error:
            raise ChatbotError(f"{path}, line {line}: {error}.") from error
    if not orders:
        raise ChatbotError(f"{path} has no orders.")
    return list(orders.values())


def _table(text: str, path: Path) -> tuple[list[tuple[int, list[str]]], list[int], list[str]]:
    """The separator is the one under which some row is a header. Titles above it are skipped."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if columns := _header(row):
                    return [(reader.line_num, later) for later in reader], columns, _names(row)
                if reader.line_num > 50:
                    break
        except csv.Error as error:
            raise ChatbotError(f"{path}, line {reader.line_num}: {error}.") from error
    raise ChatbotError(f"{path} needs a header row with the columns {', '.join(COLUMNS)}.")


def _names(row: list[str]) -> list[str]:
    return ["".join(words(re.sub(r"\(.*\)|_", "", cell))) for cell in row]


def _header(row: list[str]) -> list[int] | None:
    names = _names(row)
    found = [[names.index(n) for n in known if n in names] for known in COLUMNS.values()]
    return [places[0] for places in found] if all(found) else None


def _money(text: str) -> tuple[int, str]:
    if not (match := _MONEY.fullmatch(text)):
        raise ValueError(f"{text!r} is not an amount that was paid")
    number = match[2]
    if re.fullmatch(r"\d+\.\d{3}", number):
        raise ValueError(
            f"{number} could mean a whole number or a fraction; write it with two decimals"
        )
    whole, fraction = re.fullmatch(r"(.+?)(?:[.,](\d{1,2}))?", number).groups()  # type: ignore[union-attr]
    if not re.fullmatch(rf"\d{{1,13}}|{_GROUPED}", whole) or len(whole) > 17:
        raise ValueError(f"{text!r} is not an amount with at most two decimals")
    exact = Decimal(re.sub(r"\D", "", whole) + "." + (fraction or "0"))
    return int(exact * 100), (match[1] or match[3] or "").rstrip(".")
