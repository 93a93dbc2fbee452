"""Arithmetic and dates, which models get wrong in their heads."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

from langchain_core.tools import tool

from chatbot.errors import ChatbotError, cause
from chatbot.tools.calls import traits

LONGEST, MOST_BITS = 500, 12_000
FUNCTIONS = ("sqrt", "log", "log10", "log2", "exp", "sin", "cos", "tan", "floor", "ceil", "gcd")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WRITTEN_DATE = re.compile(rf"(?i)\b(\d\d? {_MONTH}|{_MONTH} \d\d?)(,? \d{{4}})?\b")
# How people write it, and how Python does.
NOTATION = {
    r"[×·]|(?<=[\d)\s])x(?=[\s\d(])|(?<=%)\s*of\b": "*",
    r"÷": "/",
    r"\b(from|after)\b": "+",
    r"\(\[(.*?)\]\)": r"(\1)",
    r"−": "-",
    r"\^": "**",
    r"[$€£¥₹]|=\s*$|\.weekday\(\)$": "",
    r"\b(\d{4})-0?(\d\d?)-0?(\d\d?)\b": r"date(\1, \2, \3)",
    r"\b0?(\d\d?):0?(\d\d?)\b": r"clock(\1, \2)",
    r"\b(\d+) ?h(?:ours?)? ?(\d+) ?m(?:in(?:ute)?s?)?\b": r"span(hours=\1, minutes=\2)",
    r"\b(\d+) ?(minute|hour|day|week|month|year)s?\b": r"span(\2s=\1)",
    r"(?<![\w.])(\d*\.?\d+)\s*%(?!\s*[\w(])": r"(\1 / 100)",
    r"(?<![\w.])(\d*\.\d+(?:e[+-]?\d+)?)": r"exact('\1')",
}


def _fits(message: str) -> float:
    return 1 if any(character.isnumeric() for character in message) else 0.02


@traits(status="calculating {expression}", confirm=False, fits=_fits)
@tool
def calculate(expression: str) -> str:
    """Work out arithmetic, a percentage, a date, a weekday, an age or a time. Never do that in
    your head. Examples: `17% * 2340`; days until a date `9 May - today`; days between dates, or an
    age `2025-08-01 - 1979-12-24`; a date's weekday `2031-01-15`; `2027-01-31 + 6 weeks`;
    `14:20 + 95 minutes`."""
    try:
        return _written(_evaluate(expression))
    except SyntaxError as error:
        raise ChatbotError(f"Cannot calculate {expression[:100]!r}: it is no formula.") from error
    except Exception as error:  # the parser, the evaluator and each function have their own
        raise ChatbotError(f"Cannot calculate {expression[:100]!r}: {cause(error)}") from error


def _evaluate(expression: str) -> Any:
    import ast

    from dateutil.relativedelta import relativedelta
    from simpleeval import SimpleEval

    if len(expression) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST} characters")
    if expression.strip().isdigit():
        raise ValueError("that is a number already")
    if re.search(r"['\"]", expression):
        raise ValueError("it takes numbers and dates, not text in quotes")
    if re.search(r"[;\n]", expression.strip()):  # the evaluator would take only the first
        raise ValueError("it takes one formula at a time")
    # In a function's brackets commas part the arguments, unless those have a space after them.
    if not re.search(r"[a-z]\(", expression) or ", " in expression:
        expression = re.sub(r"(?<=\d),(?=\d{3}\b)", "", expression)
    expression = WRITTEN_DATE.sub(_as_iso_date, expression)
    for pattern, replacement in NOTATION.items():
        expression = re.sub(pattern, replacement, expression)
    functions = {name: getattr(math, name) for name in FUNCTIONS}
    functions |= {"round": _round, "abs": abs, "min": min, "max": max, "exact": _exact}
    functions |= {"date": date, "span": relativedelta, "today": date.today, "weekday": lambda d: d}
    functions |= dict.fromkeys(("mean", "average"), lambda *n: _number(sum(n)) / len(n))
    functions["clock"] = lambda hour, minute: datetime.combine(date.today(), time(hour, minute))
    evaluator = SimpleEval(
        functions=functions, names={"today": date.today(), "pi": math.pi, "e": math.e}
    )
    evaluator.operators |= {ast.Pow: _power, ast.Div: _divide, ast.Sub: _subtract}
    for node in (ast.Attribute, ast.Subscript, ast.JoinedStr):
        del evaluator.nodes[node]
    return evaluator.eval(expression.strip())


def _as_iso_date(words: re.Match[str]) -> str:
    """Without a year it is this year's, or the next one's if days are counted until it."""
    from dateutil.parser import parse

    day, today = parse(words[0]).date(), date.today()
    if not words[2] and day < today and re.match(r"\s*-\s*today", words.string[words.end() :]):
        day = parse(f"{words[0]} {today.year + 1}").date()
    return str(day)


class Between(timedelta):
    """The time between two dates, which unlike its days can be told in years and months."""

    calendar: Any


def _subtract(left: Any, right: Any) -> Any:
    from dateutil.relativedelta import relativedelta

    if not (type(left) is type(right) is date):
        return left - right
    span = Between((left - right).days)
    span.calendar = relativedelta(left, right)
    return span


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, timedelta) and left.seconds and not isinstance(right, timedelta):
        return left / float(right)  # a part of some hours is hours, not a fraction of a day
    return _number(left) / _number(right)


def _exact(digits: str) -> Fraction:
    if abs(Decimal(digits).adjusted()) > LONGEST:
        raise ValueError("a number is out of range")
    return Fraction(digits)


def _round(value: Any, digits: int = 0) -> Any:
    if abs(digits) > LONGEST:
        raise ValueError("that is too many digits")
    step = Fraction(10) ** -digits  # a half goes up, as in school; Python's goes to the even digit
    steps = math.floor(abs(Fraction(value)) / step + Fraction(1, 2))
    return -steps * step if value < 0 else steps * step


def _number(value: Any) -> Any:
    """Whole numbers divide exactly, and a span between dates counts as its days."""
    if isinstance(value, timedelta):
        return Fraction(int(value.total_seconds()), 24 * 60 * 60)
    return Fraction(value) if isinstance(value, int) else value


def _power(base: Any, exponent: Any) -> Any:
    size = sum(part.bit_length() for part in Fraction(base).as_integer_ratio())
    stays_exact = size * abs(exponent) < MOST_BITS
    return (_number(base) if stays_exact else float(base)) ** exponent


def _written(value: Any) -> str:
    if isinstance(value, datetime):
        days = (value.date() - date.today()).days
        if abs(days) > 1:
            return f"{value:%H:%M} on {_written(value.date())}"
        return f"{value:%H:%M}" + (f" ({days:+} days)" if days else "")
    if isinstance(value, date):
        return f"{value:%A}, {value.day} {value:%B %Y} ({value})"
    if isinstance(value, Between) and value.calendar.years:
        span = value.calendar
        return f"{value.days} days ({span.years} years, {span.months} months and {span.days} days)"
    if isinstance(value, timedelta) and value.seconds:
        hours, minutes = divmod(abs(value) // timedelta(minutes=1), 60)
        return f"{'-' * (value.days < 0)}{hours} hours {minutes} minutes"
    if isinstance(value, timedelta):
        return f"{value.days} days"
    if not isinstance(value, int | float | Fraction):
        raise ValueError("that is neither a number nor a date")
    if isinstance(value, bool) or (value == int(value) and not isinstance(value, float)):
        return str(value)
    digits = max(12, len(str(int(value))) + 2 if isinstance(value, Fraction) else 0)
    with localcontext(prec=digits):
        top, bottom = value.as_integer_ratio()
        return f"{(Decimal(top) / bottom).normalize():f}"
