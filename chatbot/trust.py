"""Whether the working directory's `.env` may be used: it could send the user's words anywhere."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from chatbot.errors import UsageError
from chatbot.settings import ADDRESSES, CHOOSING, NAMES, Settings, host
from chatbot.storage.database import Database

CHECKOUT = Path(__file__).resolve().parent.parent


class FolderFile:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.path, self.values = settings.folder_file, settings.folder_values
        self._record = settings.config_folder / "trusted.json"

    def describe(self) -> str:
        shown = [
            f"{name} to {host(value) or value}" if name in (*ADDRESSES, "CHATBOT_MODEL") else name
            for name, value in self.values.items()
        ]
        return f"{self.path} sets {', '.join(shown)}"

    def confirm(self, home: Database, ask: Callable[[str], bool] | None = None) -> None:
        """Use the file if it is allowed. With nobody to ask, an undecided one is an error."""
        if self.settings.folder_problem:
            self.settings.notify(f"{self.settings.folder_problem} It is not used.")
        if not self.values:
            return
        decisions = self._decisions()
        digest, allowed = decisions.get(str(self.path), (None, False))
        if self.path.parent.resolve() == CHECKOUT and (CHECKOUT / "pyproject.toml").exists():
            allowed = True
        elif digest != self._digest():
            if not decisions and self._is_first_use(home):
                allowed = True
            elif not self._changes_a_setting():
                return
            elif ask:
                allowed = ask(f"{self.describe()}. Use it?")
            else:
                raise UsageError(
                    f"{self.describe()}, and you have not allowed that, so nothing was sent. Run "
                    "`chatbot trust` in this folder to use the file, or `chatbot trust --ignore`."
                )
            self.decide(allowed)
        if allowed:
            self.settings.use_folder_file()

    def decide(self, allowed: bool) -> None:
        decisions = self._decisions() | {str(self.path): (self._digest(), allowed)}
        self._record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self._record.with_suffix(f".{os.getpid()}")
        with open(draft, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
            json.dump(decisions, file, indent=1)
        draft.replace(self._record)

    def _decisions(self) -> dict[str, tuple[str, bool]]:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def _digest(self) -> str:
        """Of all that says where words go: addresses, keys, and the model's provider."""
        places = {n: v for n, v in self.values.items() if not n.startswith("CHATBOT_")}
        model = self.values.get("CHATBOT_MODEL", "")
        provider = model if model.lower().startswith("local:") else model.partition(":")[0]
        return hashlib.sha256(json.dumps([places, provider], sort_keys=True).encode()).hexdigest()

    def _changes_a_setting(self) -> bool:
        """Another project's `.env`, with that project's own keys, is not worth a question."""
        return any(
            name in NAMES and not os.environ.get(name) and value != self.settings.get(name)
            for name, value in self.values.items()
        )

    def _is_first_use(self, home: Database) -> bool:
        return not any(map(self.settings.get, CHOOSING)) and home.is_empty()


def trusted_settings() -> Settings:
    """For a program that can ask nobody."""
    settings = Settings()
    with closing(Database(settings.database_file)) as home:
        FolderFile(settings).confirm(home)
    settings.export()
    return settings
