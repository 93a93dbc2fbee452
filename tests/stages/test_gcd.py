import math

import pytest


def fibonacci_neighbours(digits):
    a, b = 1, 1
    while a < 10 ** (digits - 1):
        a, b = b, a + b
    return a, b


@pytest.mark.parametrize(
    "numbers", [(64, 240), (0, 0), (0, 7), (-12, 18), (12, -18), fibonacci_neighbours(1100)]
)
def test_agrees_with_math(chatbot, numbers):
    assert chatbot("gcd", *numbers).stdout == f"GCD = {math.gcd(*numbers)}\n"


def test_reads_a_pipe(chatbot):
    result = chatbot("gcd", stdin="\ufeff64\r\n\r\n 240\r\n")
    assert (result.stdout, result.stderr) == ("GCD = 16\n", "a = \nb = \n")


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["4", "x"], "", "b must be"),
        ([], "1.5\n2\n", "a must be"),
        ([], "3\n", "ended"),
        (["1"], "", "two"),
        (["9" * 5000, "3"], "", "4000 digits"),
    ],
)
def test_bad_input_is_wrong_usage(chatbot, arguments, stdin, cause):
    assert cause in chatbot("gcd", *arguments, stdin=stdin, code=2).stderr


def test_a_terminal_asks_again(terminal):
    screen = terminal("gcd").sees("a =").type("sixty\r").sees("must be a whole number")
    screen.type("64\r").sees("b =").type("240\r")
    assert screen.exit_code() == 0
    assert screen.lines[-1] == "GCD = 16"


def test_trace_shows_each_node_and_change(chatbot):
    trace = chatbot("gcd", 6, 4, "--trace").stderr
    nodes = [line[2:] for line in trace.splitlines() if line.startswith("→")]
    assert nodes[-6:] == ["loop_condition", "modify"] * 2 + ["loop_condition", "write"]
    assert "    a: 4\n    b: 2\n" in trace
