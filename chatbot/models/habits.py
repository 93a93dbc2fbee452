"""What one model has been seen to refuse or to do, so that later runs need not find out again."""

import time
from contextlib import suppress

from chatbot.json_file import JsonFile
from chatbot.models.choice import Choice
from chatbot.settings import Settings

KEPT_SECONDS = 7 * 24 * 60 * 60  # servers are upgraded


class Habits:
    def __init__(self, choice: Choice, settings: Settings) -> None:
        self._file = JsonFile(settings.data_folder / "habits.json", precious=False)
        self._model, self._seen = f"{choice.name} at {choice.place}", set[str]()
        with suppress(OSError):
            seen = self._file.read().get(self._model, {})
            self._seen = {
                habit for habit, when in seen.items() if time.time() - when < KEPT_SECONDS
            }

    def __contains__(self, habit: object) -> bool:
        return habit in self._seen

    def add(self, habit: str, lasting: bool = True) -> None:
        self._seen.add(habit)
        if lasting:
            self._save(habit, time.time())

    def remove(self, habit: str) -> None:
        self._seen.discard(habit)
        self._save(habit, 0)

    def _save(self, habit: str, when: float) -> None:
        with suppress(OSError), self._file.changing() as models:
            models.setdefault(self._model, {})[habit] = when
