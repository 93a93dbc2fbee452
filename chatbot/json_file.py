"""JSON in files: the small ones that this program keeps, and those that users bring."""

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
        """For its owner alone. A damaged file counts as empty, unless it is `precious`."""
        self.path, self._precious = path, precious

    def read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.path.read_bytes()))
        except FileNotFoundError, NotADirectoryError:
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
            content = self.read()
            yield content
            draft = self.path.with_suffix(".draft")
            with open(draft, "w", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
                json.dump(content, file, indent=1)
            draft.replace(self.path)


def parse_json(text: str, name: str, schema: dict[str, Any]) -> Any:
    import jsonschema

    try:
        value = json.loads(text)
        jsonschema.validate(value, schema)
    except (ValueError, RecursionError) as error:
        raise ChatbotError(f"{name} is not valid JSON: {error}") from error
    except jsonschema.ValidationError as error:
        why = error.message[-200:]
        raise ChatbotError(f"{name} is wrong at {error.json_path}: {why}") from error
    return value
