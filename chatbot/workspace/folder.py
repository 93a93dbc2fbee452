"""The folder that the model may work in, and nothing outside it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from chatbot.decoding import decode
from chatbot.errors import ChatbotError
from chatbot.readers.credentials import holds_credentials
from chatbot.readers.folders import walk
from chatbot.readers.formats import read_bytes
from chatbot.settings import Settings
from chatbot.text import one_line

MOST_FILES, MOST_MATCHES = 500, 100
SEARCHED_BYTES = 2_000_000  # a larger file is data, not something that a person wrote
PRIVATE_FOLDERS = {".git", ".ssh", ".aws", ".gnupg", ".kube", ".docker"}


class Folder:
    def __init__(self, root: str, settings: Settings) -> None:
        self.root = Path(root).resolve()
        own = (settings.config_folder.resolve(), settings.data_folder.resolve())
        self._own = [folder for folder in own if folder.is_relative_to(self.root)]

    def resolve(self, name: str) -> Path:
        """Where a path really leads, if the model may go there."""
        path = Path(os.path.realpath(self.root / name))
        if not path.is_relative_to(self.root) or name.startswith("~/"):
            raise ChatbotError(f"{name} is outside the workspace.")
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise ChatbotError(f"{name} is not an ordinary file.")
        if self._is_private(path):
            raise ChatbotError(f"{name} may hold keys or passwords, so it is left alone.")
        return path

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def listing(self, name: str) -> str:
        names = (self.name(path) for path in self._files(name))
        return _some(names, MOST_FILES, "There are no files.", "List a subfolder.")

    def search(self, wanted: str, name: str) -> str:
        def matches() -> Iterator[str]:
            for path in self._files(name):
                with suppress(ChatbotError):
                    text = decode(read_bytes(path, SEARCHED_BYTES), name, lambda encoding: None)
                    # A word may name the file instead.
                    needed = [w for w in words if w != path.name.casefold()] or words
                    lines = text.split("\n") if needed[0] in text.casefold() else []
                    for number, line in enumerate(lines, 1):
                        if all(word in line.casefold() for word in needed):
                            start = max(0, line.casefold().find(needed[0]) - 100)
                            yield f"{self.name(path)}:{number}: {one_line(line[start:], 250)}"

        if not (words := wanted.casefold().split()):
            raise ChatbotError("Give a word to search for.")
        return _some(matches(), MOST_MATCHES, "No line has that text.", "Search more narrowly.")

    def _files(self, name: str) -> Iterator[Path]:
        if not (start := self.resolve(name)).exists():
            raise ChatbotError(f"There is no {name} in the workspace.")
        found = [start] if start.is_file() else map(Path, walk(start, lambda problem: None))
        return (path for path in found if not self._is_private(path))

    def _is_private(self, path: Path) -> bool:
        return (
            not PRIVATE_FOLDERS.isdisjoint(self.name(path).lower().split("/"))
            or any(map(path.is_relative_to, self._own))
            or (not path.is_dir() and holds_credentials(str(path)))
        )


def _some(lines: Iterator[str], most: int, none: str, advice: str) -> str:
    first = list(islice(lines, most + 1))
    return "\n".join(first[:most] + [f"[There are more. {advice}]"] * (len(first) > most)) or none
