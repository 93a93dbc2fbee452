import subprocess
import sys

import pytest

NAMES = """
import gc, importlib, os, sys
from chatbot.cli.imports import defer_unused

gc.disable()
if sys.argv[2:]:
    defer_unused()
package = importlib.import_module(sys.argv[1])
for name in sys.argv[2:] or [n for n in vars(package) if n[0].isupper() or n == "__version__"]:
    value = getattr(package, name)
    print(name, getattr(value, "__qualname__", type(value).__name__), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize(
    "package", ["anthropic", "openai.types", "langchain_openai", "langgraph_sdk"]
)
def test_a_deferred_package_has_the_same_names(package):
    """A user's own tools may import anything from them."""

    def names(*wanted):
        return subprocess.check_output([sys.executable, "-c", NAMES, package, *wanted], text=True)

    plain = names()
    assert plain and names(*(line.split()[0] for line in plain.splitlines())) == plain
