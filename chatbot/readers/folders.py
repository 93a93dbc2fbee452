"""The files of a folder that its owner would call their documents."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from chatbot.decoding import Notify, decode
from chatbot.errors import ChatbotError, cause

Rules = list[tuple[str, GitIgnoreSpec]]


def walk(folder: Path, notify: Notify, depth: float = math.inf) -> Iterator[str]:
    """Leaves out hidden files, links, and what a `.gitignore` of the same repository excludes."""
    chain = [folder, *folder.parents]
    root = next((n for n, parent in enumerate(chain) if (parent / ".git").exists()), 0)
    above = reversed(chain[1 : root + 1])
    rules = [rule for parent in above for rule in _rules(str(parent), notify)]
    # A folder that is itself ignored was named on purpose.
    return _walk(str(folder), [] if _ignored(f"{folder}/", rules) else rules, notify, depth)


def _walk(folder: str, rules: Rules, notify: Notify, depth: float) -> Iterator[str]:
    try:
        rules = rules + _rules(folder, notify)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # reading it will fail too, and be reported with the reason
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.is_symlink():
            continue
        if entry.is_dir():
            if depth and not _ignored(f"{entry.path}/", rules):
                yield from _walk(entry.path, rules, notify, depth - 1)
        elif entry.is_file() and not _ignored(entry.path, rules):
            yield entry.path


def _rules(folder: str, notify: Notify) -> Rules:
    """Like git, this goes on past a file that cannot be read and a line that is no pattern."""
    if not (file := Path(folder, ".gitignore")).is_file():
        return []
    try:
        lines = decode(file.read_bytes(), str(file)).splitlines()
    except (ChatbotError, OSError) as error:
        notify(f"not used: {cause(error)}")
        return []
    return [(os.path.join(folder, ""), GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]


def _is_pattern(line: str) -> bool:
    with suppress(ValueError, re.error):
        return GitIgnoreSpec.from_lines([line]) is not None
    return False


def _ignored(path: str, rules: Rules) -> bool:
    for base, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(base)).include) is not None:
            return verdict
    return False
