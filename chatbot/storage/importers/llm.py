"""The log database of `llm`. It has rows of `responses`, or a tree of `messages`, or both."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from chatbot.errors import ChatbotError, cause
from chatbot.storage.importers.conversation import Exported, Skipped, attempt, label, moment
from chatbot.text import paragraphs, storable

Message = tuple[str, str, dict[str, str]]  # role, text, files
# The log does not say where a model ran. Any other counts as local, so recall keeps it private.
_HOSTED = re.compile(r"(chatgpt|gpt-\d|o\d|claude|gemini)[^:]*|(anthropic|open(ai|router))/.*")
_FILE = "coalesce(path, url, type), iif(type LIKE 'text/%', CAST(content AS TEXT), '')"
_OLD_FILES = {
    "prompt_fragments": "SELECT source, content FROM fragments JOIN {} ON fragment_id = id",
    "prompt_attachments": f"SELECT {_FILE} FROM attachments JOIN {{}} ON attachment_id = id",
}
_BRANCH = """WITH RECURSIVE chain (hash, depth) AS (
        SELECT tip_message_hash, 0 FROM threads WHERE id = ?
        UNION ALL SELECT parent_hash, depth + 1 FROM chain JOIN messages USING (hash) LIMIT 1000000)
    SELECT hash, role FROM chain JOIN messages USING (hash) ORDER BY depth DESC"""


def conversations(path: Path) -> Iterator[Exported | Skipped]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            log = Log(database)
            if "_llm_migrations" not in log.tables or not log.tables & {"responses", "turns"}:
                raise ChatbotError(f"{path} is a database, but not the log of llm 0.5 or later.")
            for key in log.calls:
                yield attempt(log.read, key, log.names.get(key) or key)
    except sqlite3.Error as error:
        raise ChatbotError(f"Cannot read {path}: {cause(error)}.") from error


class Log:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.execute = database.execute
        self.tables = {name for (name,) in self.execute("SELECT name FROM sqlite_master")}
        self.in_tree = dict(self._rows("threads", "id, name"))
        self.names = self.in_tree | dict(self._rows("conversations", "id, name"))
        self.calls: dict[str, list[Any]] = defaultdict(list)
        for table, owner in (("responses", "conversation_id"), ("turns", "thread_id")):
            for key, *call in self._rows(table, f"coalesce({owner}, id), datetime_utc, id, model"):
                self.calls[key].append(call)

    def read(self, key: str) -> Exported:
        calls = sorted((moment(when), *rest) for when, *rest in self.calls[key])
        found = Exported("llm", label(key), label(self.names.get(key)), calls[0][0], calls[-1][0])
        if not all(_HOSTED.fullmatch(model) for _, _, model in calls):
            found.audience = "local"
        messages = self._tree(key) if key in self.in_tree else self._responses(calls)
        for role, text, files in messages:
            if role == "system" and text:
                found.system = storable(text)
            # By position: a conversation that goes on after an upgrade is stored anew in the tree.
            found.add(len(found.records), role, text, files)
        return found

    def _responses(self, calls: list[Any]) -> Iterator[Message]:
        for _, key, _ in calls:
            sql = "SELECT system, prompt, response FROM responses WHERE id = ?"
            for system, prompt, response in self.execute(sql, [key]):
                files: dict[str, str] = {}
                for table in sorted(self.tables & _OLD_FILES.keys()):
                    sql = (
                        f'{_OLD_FILES[table].format(table)} WHERE response_id = ? ORDER BY "order"'
                    )
                    files |= self.execute(sql, [key])
                yield "system", system or "", {}
                yield "user", prompt or "", files
                yield "assistant", response or "", {}

    def _tree(self, key: str) -> Iterator[Message]:
        for message, role in self.execute(_BRANCH, [key]):
            texts: list[str] = []
            files: dict[str, str] = {}
            sql = "SELECT type, text, payload FROM parts WHERE message_hash = ? ORDER BY position"
            for kind, text, payload in self.execute(sql, [message]):
                details = json.loads(payload or "{}")
                if kind == "attachment":
                    sql = f"SELECT {_FILE} FROM attachments WHERE id = ?"
                    files |= self.execute(sql, [details["attachment"]["id"]])
                for piece in details.get("text_ref", [{"literal": text}]) if kind == "text" else ():
                    sql = "SELECT source, content FROM fragments WHERE id = ?"
                    fragment = dict(self.execute(sql, [piece.get("fragment")]))
                    files |= fragment
                    texts += fragment.values() if role != "user" else ()
                    texts.append((piece.get("literal") or "").strip("\n"))
            yield role, paragraphs(*texts), files

    def _rows(self, table: str, columns: str) -> list[Any]:
        return list(self.execute(f"SELECT {columns} FROM {table}")) if table in self.tables else []
