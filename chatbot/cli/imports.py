"""Start-up without the thousands of type definitions that no request uses.

The providers' libraries keep their generated types in packages whose `__init__` imports every one,
although the library itself asks only for single modules. Here such an `__init__` runs only when a
name cannot be found without it. That saves a third of a one-shot answer's time.
"""

import re
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

DEFERRED = {
    "anthropic.types",
    "anthropic.types.beta",
    "langsmith.types",
    "openai.types",
    "openai.types.chat",
    "openai.types.responses",
}


class Deferring(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        run_init, lock, done = super().exec_module, threading.RLock(), False

        def missing(name: str) -> Any:
            nonlocal done
            is_dunder = name.startswith("__") and name != "__all__"
            # The generator puts `TextBlock` into `text_block.py`.
            home = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
            if home != name and PathFinder.find_spec(home, module.__path__):
                with suppress(AttributeError):
                    return getattr(import_module(f"{module.__name__}.{home}"), name)
            if not is_dunder and not PathFinder.find_spec(name, module.__path__):
                with lock:
                    if not done:
                        done = True
                        run_init(module)
            if name not in vars(module):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return vars(module)[name]

        vars(module)["__getattr__"] = missing


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in DEFERRED else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Deferring(name, spec.loader.path)
        return spec


def defer_unused() -> None:
    sys.meta_path.insert(0, Finder())
    # httpx would import its own command line, and with it a highlighter. It allows for this.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
