"""Whether the working directory's `.env` may be used: it could send the user's words anywhere."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from chatbot.errors import UsageError
from chatbot.json_file import JsonFile
from chatbot.settings import ADDRESSES, CHOOSING, NAMES, Settings, host
from chatbot.storage.database import Database

CHECKOUT = Path(__file__).resolve().parent.parent


class FolderFile:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.path, self.values = settings.folder_file, settings.folder_values
        self._record = JsonFile(settings.config_folder / "trusted.json", precious=False)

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
        decisions = self._record.read()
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
        with self._record.changing() as decisions:
            decisions[str(self.path)] = self._digest(), allowed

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
        settings = self.settings
        set_up = any(map(settings.get, CHOOSING)) or settings.keys.read() or settings.models.read()
        return not set_up and home.is_empty()


def trusted_settings() -> Settings:
    """For a program that can ask nobody."""
    settings = Settings()
    with closing(Database(settings.database_file)) as home:
        FolderFile(settings).confirm(home)
    settings.export()
    return settings
