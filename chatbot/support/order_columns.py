"""What each column of an order file is for, judged by the words of its heading."""

import re
from dataclasses import dataclass
from enum import StrEnum

from chatbot.support.money import meanings


class Purpose(StrEnum):
    ID = "order id"
    STATUS = "status"
    PAID = "amount paid"
    TOTAL = "total"
    PRICE = "price"
    QUANTITY = "quantity"
    CURRENCY = "currency"
    UNIT = "unit"
    REFUNDED = "earlier refunds"
    REFUND_STATE = "whether refunded"
    PAYMENT_STATE = "whether paid"
    PAYMENT_DATE = "when paid"
    OWED = "amount owed"
    REFUNDABLE = "amount refundable"
    REMARK = "remark"  # matters only when it says that an order is unpaid or refunded
    OTHER = "other"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# The most specific first.
AMOUNTS = [Purpose.PAID, Purpose.TOTAL, Purpose.PRICE]
IDS = ["orderid", "ordernumber", "orderno", "order", "id"]
STATUSES = ["status", "orderstatus", "deliverystatus", "state"]
# Hundredths of a currency, and that currency if the word tells it.
SMALL_UNITS = dict.fromkeys(_set("¢ cent cents ct minor hundredths subunits pennies"), "")
SMALL_UNITS |= {"paise": "Rs", "paisa": "Rs", "pence": "£"}
LARGE_UNITS = _set("thousands lakhs crores millions")
SUMS = _set("amount amt total value sum")
TAXES = _set("tax taxes vat gst")
INCLUDING = _set("incl including inc")
EARLIER = _set("already been has was so far to previously previous earlier prior")
FILLERS = TAXES | INCLUDING | EARLIER | _set("order grand gross in of units is customer")
PAID = _set("paid received collected captured charged")
PAYMENT = _set("paid payment payments pay financial")
OWED = _set("balance due outstanding owed owing unpaid remaining")
DATES = _set("date at on time")
STATES = _set("status state")
CURRENCIES = _set("currency currencies currencycode ccy cur curr währung devise moneda valuta")
# Words that make a heading about something other than the amount paid or refunded. Details, such
# as "Refund ID", exist only where there was a payment or a refund.
ASIDES = _set(
    "method mode type reason note notes policy terms rate requested deadline window until days "
    "eligible shipping postage fee fees points"
)
DETAILS = _set("by with via id ref reference")
ENGLISH_CODES = _set("bam bob cop gel mad mop pen ron rub sos try")
_REFUND = re.compile(r"refund(?!able)|reimburs|charge ?d? ?back|paid back|credited|returned|repaid")
_WORD = re.compile(r"[^\W\d_]*[$¢-¥฿\u20a0-\u20cf]|[^\W\d_]+|\d+|%")


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    name: str  # the heading's letters, without what stands in brackets
    purpose: Purpose
    currencies: list[str]
    in_hundredths: bool
    unexplained: list[str]  # words that may change what its numbers mean

    def __str__(self) -> str:
        return f"column {self.index + 1} ({self.heading!r})"


def heading_words(text: str) -> list[str]:
    """Also of `amountPaid` and `AMOUNTPAID`."""
    joints = r"(?<=[a-z])(?=[A-Z])|(?i:(?<=amount|.total|.order)(?=paid|refund|total|due))"
    return _WORD.findall(re.sub(joints, " ", f" {text}"))


def is_currency(word: str) -> bool:
    """In running text, a code that is also an English word counts only in capitals, if at all."""
    if word.lower() in ENGLISH_CODES:
        return word.isupper()
    return bool(meanings(word)) and word.lower() not in ("all", "top", "cup")


def read_heading(index: int, heading: str) -> Column:
    written = heading_words(heading)
    currencies = [word for word in written if is_currency(word)]
    units = [word.lower() for word in written if word.lower() in SMALL_UNITS]
    words = [w.lower() for w in written if w not in currencies and w.lower() not in units]
    bare = [word.lower() for word in heading_words(re.sub(r"[(\[].*[)\]]", "", heading))]
    known = SUMS | PAID | FILLERS | CURRENCIES | {"price", "payment", "by", "date", "back"}
    return Column(
        index,
        heading,
        "".join(bare),
        _purpose(words, [word for word in bare if word in words]),
        currencies + [SMALL_UNITS[unit] for unit in units if SMALL_UNITS[unit]],
        bool(units),
        [word for word in words if word not in known and not _REFUND.match(word)],
    )


def _purpose(words: list[str], outside_brackets: list[str]) -> Purpose:
    name, text = "".join(outside_brackets), " ".join(words).replace("to date", "")
    every, main = set(text.split()) - FILLERS, set(outside_brackets) - FILLERS
    if name in IDS:
        return Purpose.ID
    if name in STATUSES and not (every & PAYMENT or _REFUND.search(text)):
        return Purpose.STATUS
    if main & CURRENCIES and not main & (SUMS | {"rate"}):
        return Purpose.CURRENCY
    is_refund = bool(_REFUND.search(text)) or bool(every & SUMS and every & {"return", "credit"})
    if every & ASIDES and not main <= SUMS | PAID and not (is_refund and every & SUMS):
        return Purpose.OTHER
    if is_refund:
        in_words = every & (STATES | DATES | DETAILS) and not every & SUMS
        return Purpose.REFUND_STATE if in_words else Purpose.REFUNDED
    if "refundable" in every:
        return Purpose.REFUNDABLE
    if every & DETAILS and not every & SUMS:
        return Purpose.OTHER
    if every & OWED:
        return Purpose.OTHER if every & DATES else Purpose.OWED
    if every & PAYMENT and every & STATES:
        return Purpose.PAYMENT_STATE
    if every & PAYMENT and every & DATES:
        return Purpose.PAYMENT_DATE
    if TAXES & set(outside_brackets) and not INCLUDING & set(words):
        return Purpose.OTHER
    if "paid" in every or sum(bool(main & kind) for kind in (SUMS, PAID, PAYMENT)) > 1:
        return Purpose.PAID
    if main & SUMS and main <= SUMS | CURRENCIES | {"price"}:
        return Purpose.TOTAL
    if main == {"price"}:
        return Purpose.PRICE
    if name in ("quantity", "qty"):
        return Purpose.QUANTITY
    if name in ("unit", "units") or main - SUMS == {"unit"}:
        return Purpose.UNIT
    return Purpose.REMARK if every & (PAYMENT | STATES) else Purpose.OTHER
