"""A small JSON object on disk, for its owner alone."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from chatbot.errors import ChatbotError


class JsonFile:
    def __init__(self, path: Path, precious: bool = True) -> None:
        """A damaged file counts as empty, unless it is `precious`."""
        self.path, self._precious = path, precious

    def read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (ValueError, TypeError) as error:
            if not self._precious:
                return {}
            raise ChatbotError(f"{self.path} is damaged ({error}). Mend or delete it.") from error

    @contextmanager
    def changing(self) -> Iterator[dict[str, Any]]:
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock"), mode=0o600):
            yield (content := self.read())
            draft = self.path.with_suffix(".draft")
            with open(draft, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
                json.dump(content, file, indent=1)
            draft.replace(self.path)
