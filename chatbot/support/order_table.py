"""The header and the rows of an order file, with the line on which each stands."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from chatbot.errors import ChatbotError
from chatbot.readers.formats import read_text
from chatbot.support.money import is_money
from chatbot.support.order_columns import AMOUNTS, Column, Purpose, read_heading

NEEDED = {"order_id": [Purpose.ID], "status": [Purpose.STATUS], "amount": AMOUNTS}
MOST_TITLE_ROWS = 50


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: list[str]
    source: list[str]  # its lines: a quoted cell may span several

    def __getitem__(self, column: Column) -> str:
        return self.cells[column.index] if column.index < len(self.cells) else ""

    def refusal(self, column: Column | int, why: str) -> ChatbotError:
        place = f"column {column + 1}" if isinstance(column, int) else column
        return ChatbotError(f"{self.path}, line {self.line}, {place}: {why}")


@dataclass(frozen=True)
class Table:
    separator: str
    titles: list[Row]
    header: Row
    columns: list[Column]
    rows: list[Row]


def read_table(path: Path) -> Table:
    """The separator is the one under which some row is a header."""
    lines = normalize("NFKC", read_text(path)).split("\n")
    nearest_line, fewest_missing = 1, list(NEEDED)
    for separator in ",;\t|":
        rows, titles = _rows(path, lines, separator), list[Row]()
        for row in islice(rows, MOST_TITLE_ROWS + 1):
            missing = missing_columns(row)
            if not missing:
                return Table(separator, titles, row, _columns(row), list(rows))
            if len(missing) < len(fewest_missing):
                nearest_line, fewest_missing = row.line, missing
            titles.append(row)
    raise ChatbotError(
        f"{path} needs a header row with the columns {', '.join(NEEDED)}. "
        f"On line {nearest_line} there is no column for {' or '.join(fewest_missing)}."
    )


def missing_columns(row: Row) -> list[str]:
    """What this row lacks to be a header."""
    purposes = {column.purpose for column in _columns(row)}
    return [name for name, choices in NEEDED.items() if purposes.isdisjoint(choices)]


def check_quotes(row: Row, table: Table, amount: Column) -> None:
    """An open quote swallows the orders below it, up to the next quote or the end of the file."""
    if len(row.source) == 1:
        return
    spanning = next((at for at, cell in enumerate(row.cells) if "\n" in cell), len(row.cells) - 1)

    def is_an_order(line: str) -> bool:
        splits = line.split(table.separator), next(csv.reader([line], delimiter=table.separator))
        return any(
            len(cells) > max(spanning, amount.index) and is_money(cells[amount.index].strip(' "'))
            for cells in splits
        )

    try:
        list(csv.reader(row.source, delimiter=table.separator, skipinitialspace=True, strict=True))
        closed = sum(map(is_an_order, row.source)) < 2
    except csv.Error:
        closed = False
    if not closed:
        column = table.columns[spanning] if spanning < len(table.columns) else spanning
        raise row.refusal(column, "a quote opens here and is not closed. Close or remove it.")


def _columns(row: Row) -> list[Column]:
    return [read_heading(index, cell) for index, cell in enumerate(row.cells)]


def _rows(path: Path, lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            yield Row(path, start + 1, stripped, lines[start : reader.line_num])
            start = reader.line_num
    except csv.Error as error:
        raise ChatbotError(f"{path}, line {start + 1}: {error}. Is a quote left open?") from error
