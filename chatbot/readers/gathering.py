"""A file, a URL, a folder or a pattern becomes attachments."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from chatbot import limits
from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.readers.attachments import Attachment, attach
from chatbot.readers.credentials import holds_credentials
from chatbot.settings import Settings
from chatbot.text import is_url

MOST_FILES, SKIPS_NAMED = 5_000, 5
_WILDCARD = re.compile(r"[*?\[]")
_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|((?:\\ |\S)+))')


async def gather(source: str, settings: Settings) -> list[Attachment]:
    path = os.path.expanduser(source)
    is_folder = os.path.isdir(path)
    if is_url(source) or not (is_folder or (_WILDCARD.search(path) and not os.path.exists(path))):
        return [await attach(source, settings)]
    found: list[Attachment] = []
    skipped, size = [], 0
    for number, file in enumerate(_files(Path(path), is_folder)):
        if number == MOST_FILES:
            raise ChatbotError(f"{source} has more than {MOST_FILES:,} files. Name a part of it.")
        try:
            if holds_credentials(file):
                raise ChatbotError(f"{file} may hold keys or passwords.")
            if (attachment := await attach(file, settings)).image and is_folder:
                raise ChatbotError(f"{file} is an image; name it to attach it.")
        except ChatbotError as error:
            skipped.append(str(error))
            continue
        found.append(attachment)
        size += len(attachment.text)
        limits.check_size(f"The text in {source}", size, limits.MESSAGE_BYTES)
    more = [f"{len(skipped) - SKIPS_NAMED} more files."] if len(skipped) > SKIPS_NAMED else []
    for reason in skipped[:SKIPS_NAMED] + more:
        report(Status(f"skipped: {reason}"))
    if not found:
        raise ChatbotError(f"{source} has no file to attach. Hidden and ignored ones stay out.")
    return found


def mentioned(message: str) -> list[str]:
    """Each @path that exists. Any other, such as @sam or a decorator, is only text."""
    import glob

    paths = []
    for quoted, bare in _MENTION.findall(re.sub(r"(?s)```.*?```", "", message)):
        word = quoted or bare.replace("\\ ", " ")
        for name in (word, re.sub(r"('s)?[.,;:!?)]*$", "", word)):
            path = os.path.expanduser(name)
            if re.search(r"\w", name) and (
                os.path.exists(path) or ("*" in path and any(glob.iglob(path, recursive=True)))
            ):
                paths.append(name)
                break
    # Pasted text may mention a file too, so this is no way to name one that holds keys.
    if secret := next((p for p in paths if holds_credentials(os.path.expanduser(p))), None):
        raise ChatbotError(f"{secret} may hold keys or passwords. To send it anyway, use /file.")
    return list(dict.fromkeys(paths))


def _files(path: Path, is_folder: bool) -> Iterator[str]:
    from pathspec import GitIgnoreSpec

    from chatbot.readers.folders import walk

    base, pattern = path, "**"
    if not is_folder:
        at = next(n for n, part in enumerate(path.parts) if _WILDCARD.search(part))
        base, pattern = Path(*path.parts[:at]), "/".join(path.parts[at:])
    wanted = GitIgnoreSpec.from_lines([f"/{pattern}"])
    depth = math.inf if "**" in pattern else pattern.count("/")
    for file in walk(base.absolute(), lambda problem: report(Status(problem)), depth):
        inner = Path(file).relative_to(base.absolute())
        if wanted.match_file(inner):
            yield str(base / inner)
