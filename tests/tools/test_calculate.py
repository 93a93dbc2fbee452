from datetime import date, timedelta

import pytest

from chatbot.errors import ChatbotError
from chatbot.tools.calculate import calculate
from tests.conftest import linux
from tests.servers import Say, call


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("17% * 2340", "397.8"),
        ("15% of 80", "12"),
        ("200 * (1 + 7.5%)", "215"),
        ("17 % 5", "2"),
        ("0.1 + 0.2", "0.3"),
        ("1.1 * 1.1", "1.21"),
        ("1 / 3 * 3", "1"),
        ("2 / 3", "0.666666666667"),
        ("$1,250.50 × 2 =", "2501"),
        ("12 x 12 ÷ 4 − 1", "35"),
        ("2^64", "18446744073709551616"),
        ("2 ** -2", "0.25"),
        ("123456789012345678 + 0.25", "123456789012345678.25"),
        ("sqrt(144)", "12"),
        ("max(1,200)", "200"),
        ("round(10 / 3, 2)", "3.33"),
        ("2024-02-29", "Thursday, 29 February 2024 (2024-02-29)"),
        ("weekday(2000-01-01)", "Saturday, 1 January 2000 (2000-01-01)"),
        ("2027-01-31 + 1 month", "Sunday, 28 February 2027 (2027-02-28)"),
        ("2027-01-31 + 6 weeks", "Sunday, 14 March 2027 (2027-03-14)"),
        ("2024-03-01 - 2024-02-01", "29 days"),
        ("(2024-03-14 - 2024-02-01) / 7", "6"),
        ("25 May 2026 - Feb 10, 2026", "104 days"),
        ("2020-03-01 - 2000-03-02", "7304 days (19 years, 11 months and 28 days)"),
        ("08:50 + 2h 25min", "11:15"),
        ("23:30 + 45 minutes", "00:15 (+1 days)"),
        ("17:05 - 09:20", "7 hours 45 minutes"),
        ("(17:00 - 9:30) / 2", "3 hours 45 minutes"),
        ("2025-03-01 + 36 hours", "12:00 on Sunday, 2 March 2025 (2025-03-02)"),
        ("mean(1,200, 1,400)", "1300"),
        ("round(2.5) + round(0.125, 2) + round(-1.5)", "1.13"),
        ("average([1, 2, 4, 8])", "3.75"),
    ],
)
def test_the_value_is_right(expression, result):
    assert calculate.invoke(expression) == result


def test_today_is_known():
    assert calculate.invoke(f"{date.today() + timedelta(10)} - today") == "10 days"
    assert calculate.invoke("3 days from today").endswith(f"({date.today() + timedelta(3)})")


@pytest.mark.parametrize(
    "expression", ["", "137", "1 / 0", "2027-02-30", "'a'", "x + 1", "1+1\n2+2", "1+" * 300 + "1"]
)
def test_what_has_no_value_is_refused(expression):
    with pytest.raises(ChatbotError, match="Cannot calculate"):
        calculate.invoke(expression)


POWERS = ["9 ** 9 ** 9 ** 9", "1.5 ** 99999999999", "1 << 99999999999"]
NOT_ARITHMETIC = ["'a' * 99999999999", "today.year", "(1).__class__", "'%9999999999s' % 1"]
DIGITS = ["1.0e999999999", "round(1 / 3, 999999999)", "round(7, -999999999)"]


@linux
@pytest.mark.parametrize("expressions", [POWERS + NOT_ARITHMETIC, DIGITS])
def test_what_is_huge_or_not_arithmetic_is_refused_unworked(chatbot, provider, expressions):
    provider.says(Say(calls=[("calculate", {"expression": one}) for one in expressions]), "No.")
    chatbot("chat", "Work these out.", limits={"CPU": 20, "AS": 4 << 30})
    results = provider.requests[-1].texts("tool")
    assert ["Cannot calculate" in result for result in results] == [True] * len(expressions)


def test_a_model_is_given_the_result(chatbot, provider):
    provider.says(call("calculate", expression="17% * 2340"), "It is 397.8.")
    result = chatbot("chat", "What is 17% of 2340?")
    assert provider.requests[-1].texts("tool") == ["397.8"]
    assert "calculating 17% * 2340" in result.stderr and result.stdout == "It is 397.8.\n"
