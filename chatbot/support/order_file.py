"""A shop's orders, as a spreadsheet saves them. What cannot be read for certain is refused."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from chatbot.errors import ChatbotError
from chatbot.support import money
from chatbot.support.order_columns import (
    AMOUNTS,
    IDS,
    LARGE_UNITS,
    SMALL_UNITS,
    STATUSES,
    SUMS,
    Column,
    Purpose,
    heading_words,
    is_currency,
)
from chatbot.support.order_table import Row, Table, check_quotes, missing_columns, read_table
from chatbot.text import fold, words

DEFAULT_CURRENCY = "Rs"
SUMMARISED = [Purpose.CURRENCY, Purpose.REFUNDED, Purpose.REFUND_STATE]
SUMMARISED += [Purpose.PAYMENT_STATE, Purpose.PAYMENT_DATE, Purpose.OWED]
YES = {"yes", "y", "true", "1", "✓", "✔"}
NO = {"", "no", "n", "false", "0", "none", "n a", "na", "null"}
SETTLED = {"paid", "fully paid", "captured", "complete", "completed", "settled", "received"}
SETTLED |= {"success", "successful", "succeeded"}
UNSETTLED = {"unpaid", "not paid", "pending", "awaiting payment", "due", "overdue", "failed"}
UNSETTLED |= {"declined", "authorized", "authorised", "void", "voided", "expired"}
UNSETTLED |= {"cancelled", "canceled"}
TAKEN_BACK = {"refunded", "fully refunded", "chargeback", "charged back", "reversed"}


@dataclass(frozen=True)
class ListedOrder:
    id: str
    status: str
    paid: int  # in hundredths
    currency: str
    refunded: int
    row: Row = field(compare=False)


class OrderFile:
    """Reads the whole file as it is made. One doubtful cell refuses it."""

    def __init__(self, path: Path) -> None:
        self.path, self._table = path, read_table(path)
        self._columns = _by_purpose(self._table)
        self.id_column = self._named(Purpose.ID, IDS)
        self._status_column = self._named(Purpose.STATUS, STATUSES)
        self._amount_is = next(purpose for purpose in AMOUNTS if self._columns[purpose])
        self.amount_column = self._columns[self._amount_is][0]
        self._money_columns = self._columns[self._amount_is] + self._columns[Purpose.REFUNDED]
        self._check_headings()
        rows = list(self._order_rows())
        shown = self._money_columns + self._columns[Purpose.TOTAL]
        marks = {money.decimal_mark(row[column]) for row in rows for column in shown}
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        unproven = ".," if self._table.separator == ";" else "."
        self._decimal_marks = "".join(filter(None, marks)) or unproven
        self.orders = self._with_currencies(self._unique([self._order(row) for row in rows]))
        if not self.orders:
            raise ChatbotError(f"{path} has no orders.")

    def summary(self) -> str:
        """How many orders were read, and which column was taken for what."""
        taken = {Purpose.ID: [self.id_column], Purpose.STATUS: [self._status_column]}
        taken[Purpose.PAID] = self._columns[self._amount_is]
        taken |= {purpose: self._columns[purpose] for purpose in SUMMARISED}
        uses = [
            f"{purpose} from {column.heading!r}{' (in hundredths)' if column.in_hundredths else ''}"
            for purpose, columns in taken.items()
            for column in columns
        ]
        count = f"{len(self.orders)} order{'' if len(self.orders) == 1 else 's'}"
        currencies = ", ".join(dict.fromkeys(order.currency for order in self.orders))
        return f"Read {count} in {currencies} from {self.path}: {', '.join(uses)}."

    def _named(self, purpose: Purpose, names: list[str]) -> Column:
        best, *others = sorted(self._columns[purpose], key=lambda column: names.index(column.name))
        for other in others:
            if other.name == best.name and any(r[other] != r[best] for r in self._table.rows):
                raise self._table.header.refusal(other, f"{best} is the {purpose} too. Rename one.")
        if purpose == Purpose.STATUS:
            self._columns[Purpose.REMARK] += others
        return best

    def _check_headings(self) -> None:
        for column in self._columns[self._amount_is]:
            self._check_heading(column)
        for title, index, word in self._title_words():
            if self._is_other_unit(word.lower()):
                why = f"are the amounts in {word}? Name their unit in the header only."
                raise title.refusal(index, why)

    def _check_heading(self, column: Column) -> None:
        if column.unexplained:
            raise self._table.header.refusal(
                column,
                f"it is not clear what {' '.join(column.unexplained)!r} means for the amounts. "
                "Rename the column, as in 'Amount (EUR)', 'Amount (cents)' or 'Refunded'.",
            )

    def _is_other_unit(self, word: str) -> bool:
        """Whether it names a unit that the heading of the amounts does not."""
        return word in LARGE_UNITS or (word in SMALL_UNITS and not self.amount_column.in_hundredths)

    def _title_words(self) -> Iterator[tuple[Row, int, str]]:
        """Of the titles above the header, and of the notes among and below the orders."""
        for row in [*self._table.titles, *filter(self._is_note, self._table.rows)]:
            for index, cell in enumerate(row.cells):
                yield from ((row, index, word) for word in heading_words(cell))

    def _is_note(self, row: Row) -> bool:
        order_id = row[self.id_column]
        stands_alone = sum(map(bool, row.cells)) == 1
        is_sentence = stands_alone and bool(re.fullmatch(r"[^\d\s]+( [^\s;|]+){2,}", order_id))
        has_no_id = not order_id or "total" in order_id.lower() or is_sentence
        return has_no_id and not row[self._status_column]

    def _order_rows(self) -> Iterator[Row]:
        table, width = self._table, len(self._table.columns)
        for row in table.rows:
            check_quotes(row, table, self.amount_column)
            if self._is_note(row) or row.cells == table.header.cells:
                continue
            if not money.is_money(row[self.amount_column]) and not missing_columns(row):
                raise row.refusal(0, "this header differs from the first. Make the file one table.")
            for index, cell in enumerate(row.cells):
                # Under a blank last heading, digits are the rest of an amount split at its comma.
                unheaded = index < width and not any(table.header.cells[index:])
                if cell and (index >= width or (unheaded and money.is_money(cell))):
                    why = "the row has more cells than the header. Quote amounts with commas."
                    raise row.refusal(index, why)
            yield row

    def _order(self, row: Row) -> ListedOrder:
        for column in self.id_column, self._status_column:
            if not row[column]:
                raise row.refusal(column, f"the {column.purpose} is missing.")
        if re.fullmatch(r"(?i)\d([.,]\d+)?e\+\d+|\d[.,]\d+e\d+", row[self.id_column]):
            why = "a spreadsheet has rounded this id. Export it again, with the ids as text."
            raise row.refusal(self.id_column, why)
        paid = self._agreed(row, self._columns[self._amount_is])
        refunded = self._agreed(row, self._columns[Purpose.REFUNDED])
        if refunded > paid:
            raise row.refusal(self._columns[Purpose.REFUNDED][0], "more is refunded than was paid.")
        self._check_amount_stands(row, paid - refunded)
        status = row[self._status_column].lower().rstrip(".")
        if self._is_refunded(row) and not refunded:
            status = "refunded" if status == "delivered" else status
        elif self._is_unpaid(row) and not refunded:
            paid = 0
        order_id = row[self.id_column].upper()
        return ListedOrder(order_id, status, paid, self._currency(row), refunded, row)

    def _money(self, row: Row, column: Column) -> money.Money:
        beside_total = column.purpose == Purpose.PAID and self._columns[Purpose.TOTAL]
        may_be_blank = beside_total or column.purpose in (Purpose.REFUNDED, Purpose.OWED)
        if may_be_blank and _phrase(row[column]) in NO:
            return money.Money(0, "")
        try:
            amount = money.parse_money(row[column], self._decimal_marks)
        except ChatbotError as error:
            raise row.refusal(column, str(error)) from error
        if amount.hundredths < 0:
            raise row.refusal(column, f"{row[column]!r} is not an amount: it is below zero.")
        if amount.hundredths and column.purpose == Purpose.REFUNDED:
            self._check_heading(column)
            if column.in_hundredths != self.amount_column.in_hundredths:
                raise row.refusal(column, f"its unit is not that of {self.amount_column}.")
        if not column.in_hundredths:
            return amount
        if amount.hundredths % 100 or amount.currency:
            raise row.refusal(column, f"{row[column]!r} is not a plain count of hundredths.")
        return replace(amount, hundredths=amount.hundredths // 100)

    def _agreed(self, row: Row, columns: list[Column]) -> int:
        amounts = [self._money(row, column).hundredths for column in columns]
        for column, amount in zip(columns, amounts, strict=True):
            if amount != amounts[0]:
                why = f"it differs from {columns[0]}. Keep only the one that counts, or name the "
                raise row.refusal(column, f"{why}amount that was paid 'Amount paid'.")
        return amounts[0] if amounts else 0

    def _check_amount_stands(self, row: Row, left: int) -> None:
        """Other cells may show that the amount's number is not what was paid."""
        fix = "Give what was paid in a column 'Amount paid'."
        for column in self._columns[Purpose.UNIT]:
            if self._is_other_unit(_phrase(row[column])):
                raise row.refusal(column, "name the unit in the header, as in 'Amount (cents)'.")
        for column in self._columns[Purpose.QUANTITY] if self._amount_is == Purpose.PRICE else ():
            if row[column] != "1":
                raise row.refusal(column, f"the price may be for one or for all. {fix}")
        for column in self._columns[Purpose.OWED] if self._amount_is != Purpose.PAID else ():
            if self._money(row, column).hundredths and not self._is_unpaid(row):
                raise row.refusal(column, f"this order is not paid in full. {fix}")
        for column in self._columns[Purpose.REFUNDABLE]:
            if _phrase(row[column]) not in YES | {""} and (
                not money.is_money(row[column]) or self._money(row, column).hundredths < left
            ):
                why = "less is refundable than was paid and not refunded. Leave the order out, or"
                raise row.refusal(column, f"{why} give the difference in a column 'Refunded'.")

    def _is_refunded(self, row: Row) -> bool:
        """Whether a cell says so in words. How much, only a column of refunds can say."""
        for column in self._columns[Purpose.PAYMENT_STATE] + self._columns[Purpose.REMARK]:
            if _phrase(row[column]) in TAKEN_BACK or "partially refunded" in _phrase(row[column]):
                return True
        answers = {_phrase(row[column]) for column in self._columns[Purpose.REFUND_STATE]}
        return bool(answers - NO - {"not refunded"})

    def _is_unpaid(self, row: Row) -> bool:
        unpaid = any(not row[column] for column in self._columns[Purpose.PAYMENT_DATE])
        for column in self._columns[Purpose.REMARK]:
            about_payment = column.name.startswith("pay")
            unpaid |= _phrase(row[column]) in (UNSETTLED if about_payment else {"unpaid"})
        for column in self._columns[Purpose.PAYMENT_STATE]:
            state = _phrase(row[column])
            known = YES | SETTLED | TAKEN_BACK | {"partially refunded"}
            known |= {"partially paid"} if self._amount_is == Purpose.PAID else set()
            if state in NO | UNSETTLED:
                unpaid = True
            elif state not in known:
                why = f"{row[column]!r} does not say whether all was paid. Write paid or unpaid."
                raise row.refusal(column, why)
        return unpaid

    def _currency(self, row: Row) -> str:
        """What the row's cells and their headings name, if anything. They must agree."""
        named = [(column, row[column]) for column in self._columns[Purpose.CURRENCY]]
        for column in self._money_columns:
            named += [(column, c) for c in (self._money(row, column).currency, *column.currencies)]
        named += [(c, row[c]) for c in self._columns[Purpose.UNIT] if is_currency(row[c])]
        named = [(column, name.rstrip(".")) for column, name in named if name]
        names = [name for _, name in named]
        currency = min(names, key=lambda name: len(money.meanings(name)), default="")
        for column, name in named:
            if not money.meanings(name):
                raise row.refusal(column, f"{name!r} is not a currency. Write a code such as EUR.")
        for column, name in named:
            if not money.may_mean(name, currency):
                raise row.refusal(column, f"the order is both in {name} and in {currency}.")
        code, column = money.code(currency), self.amount_column
        if column.in_hundredths and code in money.UNDIVIDED | money.IN_THOUSANDTHS:
            raise row.refusal(column, f"{currency} has no hundredths. Give whole {currency}.")
        has_three_decimals = re.search(r"(?<![\d.,])\d+[.,]\d{3}(?![\d.,])", row[column])
        if code in money.IN_THOUSANDTHS and has_three_decimals:
            raise row.refusal(column, f"write an amount in {currency} with two decimals.")
        return currency.upper() if currency.upper() in money.CODES else currency

    def _with_currencies(self, orders: list[ListedOrder]) -> list[ListedOrder]:
        """An order that names none is in the default, unless the file speaks of another."""
        unnamed = [order for order in orders if not order.currency]
        if not unnamed:
            return orders
        mentioned = [(order.row, order.currency) for order in orders if order.currency]
        mentioned += [(row, word) for row, _, word in self._title_words() if is_currency(word)]
        mentioned += [(self._table.header, c) for at in self._table.columns for c in at.currencies]
        for row, name in mentioned:
            if not money.may_mean(name, DEFAULT_CURRENCY):
                raise unnamed[0].row.refusal(
                    next(iter(self._columns[Purpose.CURRENCY]), self.amount_column),
                    f"the currency is missing, and line {row.line} mentions {name}. Give it with "
                    f"the amount, or in the header as in 'Amount ({name})'.",
                )
        return [replace(order, currency=order.currency or DEFAULT_CURRENCY) for order in orders]

    def _unique(self, orders: list[ListedOrder]) -> list[ListedOrder]:
        by_id: dict[str, ListedOrder] = {}
        for order in orders:
            if by_id.setdefault(fold(order.id), order) != order:
                why = f"{order.id} is listed twice, with different values."
                raise order.row.refusal(self.id_column, why)
        return list(by_id.values())


def _by_purpose(table: Table) -> defaultdict[Purpose, list[Column]]:
    """The cells settle what a heading leaves open: `Paid` may hold amounts, or yes and no."""
    in_words = {Purpose.PAID: Purpose.PAYMENT_STATE, Purpose.REFUNDED: Purpose.REFUND_STATE}
    has_total = any(column.purpose in (Purpose.TOTAL, Purpose.PRICE) for column in table.columns)
    columns = defaultdict(list)
    for column in table.columns:
        purpose = column.purpose
        cells = {row[column] for row in table.rows} - {"", "0"}
        if purpose == Purpose.OTHER and cells:
            # Two letters, as in KR, are more likely a country.
            if all(is_currency(cell) and not re.fullmatch("[A-Z]{2}", cell) for cell in cells):
                purpose = Purpose.CURRENCY
            elif all(cell.lower() in SMALL_UNITS and len(cell) > 2 for cell in cells):
                purpose = Purpose.UNIT
        if purpose in in_words and not SUMS & {w.lower() for w in heading_words(column.heading)}:
            is_yes_or_no = cells and not any(map(money.is_money, cells - {"1"}))
            if is_yes_or_no and (has_total or purpose == Purpose.REFUNDED):
                purpose = in_words[purpose]
        columns[purpose].append(column)
    return columns


def _phrase(cell: str) -> str:
    """Without case and punctuation. A dash alone is empty, but a tick is something."""
    return " ".join(words(cell.replace("_", " "))) or cell.strip("-–—")
