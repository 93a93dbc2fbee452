"""Amounts of money as people write them. They become hundredths, so that sums are exact."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from unicodedata import normalize

from chatbot.errors import ChatbotError

CODES = frozenset(
    """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL
    GHS GIP GMD GNF GTQ GYD HKD HNL HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW
    KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN
    NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK
    SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD UYU UZS
    VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG""".split()  # noqa: SIM905
)
# The currencies whose smallest unit is not a hundredth.
IN_THOUSANDTHS = frozenset("BHD IQD JOD KWD LYD OMR TND".split())  # noqa: SIM905
UNDIVIDED = frozenset(
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF".split()  # noqa: SIM905
)
# What a sign or a name may stand for, the usual meaning first.
SIGNS = {
    sign: codes.split()
    for signs, codes in {
        "RS RUPEE RUPEES": "INR PKR LKR NPR MUR SCR",
        "$ DOLLAR DOLLARS": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP",
        "£": "GBP EGP",
        "¥ YEN": "JPY CNY",
        "KR": "SEK NOK DKK ISK",
        "€ EURO EUROS": "EUR",
        "₹": "INR",
        "STERLING": "GBP",
        "₽": "RUB",
        "₩": "KRW",
        "₺": "TRY",
        "₦": "NGN",
        "₱": "PHP",
        "₪": "ILS",
        "₫": "VND",
        "₴": "UAH",
        "฿": "THB",
        "ZŁ": "PLN",
        "RMB CN¥": "CNY",
        "JP¥": "JPY",
        "US$": "USD",
        "C$ CA$": "CAD",
        "A$ AU$": "AUD",
        "NZ$": "NZD",
        "S$ SG$": "SGD",
        "HK$": "HKD",
        "NT$": "TWD",
        "MX$": "MXN",
        "R$": "BRL",
    }.items()
    for sign in signs.split()
}
_MONEY = re.compile(
    r"(?P<before>[^\d\s.,+-]+\.?)?\s*(?P<number>[+-]?[.,]?\d(?:[\d.,'’\s]*\d)?)"
    r"\s*(?:/-|(?P<after>[^\d\s.,]+\.?))?"
)


@dataclass(frozen=True)
class Money:
    hundredths: int
    currency: str  # as it was written, or empty


def meanings(currency: str) -> list[str]:
    """The ISO 4217 codes that this may stand for. Empty if it is not a currency."""
    name = currency.upper().rstrip(".")
    return [name] if name in CODES else SIGNS.get(name, [])


def code(currency: str) -> str:
    return next(iter(meanings(currency)), currency)


def may_mean(written: str, currency: str) -> bool:
    """`$` may mean CAD, but CAD is not what a bare `$` is taken for."""
    return code(currency) in meanings(written)


def parse_money(text: str, decimal_marks: Collection[str] = ".") -> Money:
    """`decimal_marks` are those that the writer may be using. The other groups thousands."""
    match = _MONEY.fullmatch(normalize("NFKC", text).strip())
    around = match.group("before", "after") if match else ()
    currencies = [name.rstrip(".") for name in around if name]
    if match and all(may_mean(name, currencies[-1]) for name in currencies):
        number = match["number"]
        if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", number) and number[-4] in decimal_marks:
            raise ChatbotError(
                f"{number} could mean a whole number or a fraction. Write it with two decimals."
            )
        for mark in decimal_marks:
            if (hundredths := _hundredths(number, mark)) is not None:
                return Money(hundredths, currencies[-1] if currencies else "")
    raise ChatbotError(f"{text!r} is not an amount of money with at most two decimals.")


def is_money(text: str) -> bool:
    """Whether it has the shape of an amount, even a doubtful one."""
    match = _MONEY.fullmatch(text)
    return bool(match and all(meanings(name) for name in match.group("before", "after") if name))


def decimal_mark(text: str) -> str | None:
    """The mark that this amount proves its writer to use: `19,99` does, `12,500` does not."""
    match = _MONEY.fullmatch(text)
    if not match or re.fullmatch(r"\d{1,3}[.,]\d{3}", match["number"]):
        return None
    possible = [mark for mark in ".," if _hundredths(match["number"], mark) is not None]
    return possible[0] if len(possible) == 1 else None


def _hundredths(number: str, mark: str) -> int | None:
    whole, _, fraction = number.lstrip("+-").partition(mark)
    # Groups are of three digits, or of two and a last one of three, as in India.
    grouped = r"[1-9]\d{0,2}(?=(\D))(?:(?:\1\d{3})*|(?:\1\d{2})*)\1\d{3}"
    digits = re.sub(r"\D", "", whole)
    if not (re.fullmatch(rf"\d*|{grouped}", whole) and re.fullmatch(r"\d{0,2}0*", fraction)):
        return None
    sign = -1 if number.startswith("-") else 1
    return sign * int(Decimal(f"0{digits}.{fraction}") * 100) if len(digits) <= 13 else None
