"""Start-up without the thousands of modules that no request uses.

The providers' libraries have packages whose `__init__` only gathers names from all their modules.
Here such a name is imported when it is first asked for, which shortens every start. The
`__init__` itself runs only for a name that cannot be found without it.
"""

import re
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

DEFERRED = re.compile(
    r"(anthropic|openai|langsmith)\.types\b.*|anthropic(\.resources|\.lib\.streaming)?"
    r"|langchain_openai(\.chat_models)?|openai\.lib\.streaming\.responses|langchain_anthropic"
    r"|langchain\.agents(\.middleware)?|langgraph_sdk"
)
# Their libraries allow for their absence: httpx's own command line, and a second HTTP client.
UNUSED = ("httpx._main", "anthropic._vendor.httpx_aiohttp")
_IMPORT = re.compile(r"(?m)^from (\S+) import (\([^)]*\)|.*)")
_UNRENAMED = re.compile(r"(?<!as )\b(\w+)(?: as \1)?(?=,|\s*\)|$)")


class Deferring(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        package, run_init, lock = module.__name__, super().exec_module, threading.RLock()
        source, done = self.get_data(self.path).decode().replace("\r", ""), False

        @cache
        def homes() -> dict[str, str]:
            statements = _IMPORT.findall(source)
            return {name: home for home, names in statements for name in _UNRENAMED.findall(names)}

        def missing(name: str) -> Any:
            nonlocal done
            if homes().get(name, ".") != ".":
                setattr(module, name, getattr(import_module(homes()[name], package), name))
            elif PathFinder.find_spec(name, module.__path__) and not name.startswith("__"):
                return import_module(f"{package}.{name}")
            elif not name.startswith("__") or f"{name} =" in source or name == "__all__":
                with lock:
                    if not done:
                        done = True
                        run_init(module)
            if name not in vars(module):
                raise AttributeError(f"module {package!r} has no attribute {name!r}")
            return vars(module)[name]

        vars(module)["__getattr__"] = missing


class Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if DEFERRED.fullmatch(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader) and spec.loader.is_package(name):
            spec.loader = Deferring(name, spec.loader.path)
        return spec


def defer_unused() -> None:
    if not isinstance(sys.meta_path[0], Finder):
        sys.meta_path.insert(0, Finder())
    for name in UNUSED:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
