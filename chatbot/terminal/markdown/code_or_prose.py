"""Telling a command from prose, where no code fence says which it is."""

import re

from chatbot.text import STOP_WORDS

# Only these are known by name, since their arguments alone can pass for prose: `rm *old*`.
_PROGRAMS = frozenset(
    """cat cd chmod chown cp curl del dir du echo export find git grep kill ls mv printf rm rsync
    scp sed sudo tar zip SELECT""".split()  # noqa: SIM905
)
_SYNTAX = re.compile(r"\s--?[A-Za-z]|\s\|\s|&&|\|\||\s(?:>>|2>|> [\w/]+[./]\w)|\s\\$|; do\b|\t")
_START = re.compile(r"\s*(?:\$ )?((?:[a-z~./]|\$?[A-Z_]{2,}\b|[A-Z][a-z]+-[A-Z])\S*)\s*(\S*)")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'")
_SENTENCE_END = re.compile(r"[\w)][.!?](?:\s|$)|\w:$|[。，：]")
_BOLD = re.compile(r"\s\*\*\w[^*]*\*\*")
_CODE = re.compile(r"\w=|\s=\s|[\\{}]|;$|\s[~.]{0,2}/\w|\$[A-Za-z(]|\*\.\w")


def is_command(line: str) -> bool:
    """Sure enough to take the line's backticks and stars for the shell's."""
    bare = _QUOTED.sub("''", line)
    start = _START.match(bare)
    if not start or _SENTENCE_END.search(bare) or _BOLD.search(bare):
        return False
    program, argument = start.groups()
    if argument in STOP_WORDS and program != "echo":
        return False
    return program in _PROGRAMS or bool(_SYNTAX.search(bare))


def takes_argument(text: str) -> bool:
    """Whether a text ends with a program or an option, and the space after it."""
    word = text.removesuffix(" ").rpartition(" ")[2]
    return text.endswith(" ") and (word in _PROGRAMS or bool(re.fullmatch(r"--?\w[\w-]*", word)))


def may_be_code(line: str) -> bool:
    """A looser test, for where a wrong guess costs no more than a mark that stays in sight."""
    bare = _QUOTED.sub("''", line)
    if _SYNTAX.search(bare) or _CODE.search(bare) or is_command(line):
        return True
    if _SENTENCE_END.search(bare) or not re.match(r"\s*(?:\$ )?[a-z~./][!-~]", bare):
        return False
    return STOP_WORDS.isdisjoint(bare.split())
