"""Requests to the resident llama.cpp, and the prompt caches that spare it reading a text again."""

import hashlib
import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock

from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.events import Progress, report
from chatbot.models.embedded import resident
from chatbot.models.embedded.resident import ANSWER_SLOT, ROUTING_SLOT, UNSAVED
from chatbot.settings import Settings

ROUTING_CACHES = 8


class Server:
    def __init__(self, settings: Settings, model: Path, tokens: int) -> None:
        self._settings, self._model_id = settings, f"{model.stat().st_mtime_ns:x}"
        self._folder = resident.folder_for(settings.cache_folder, model)
        self._address = resident.start(self._folder, model, tokens)
        self._http = httpx.Client(**self._address.connection(httpx.HTTPTransport))
        self.url, self.key = self._address.url, self._address.key
        about = self._http.get("/props").json()
        self.template: str = about.get("chat_template", "")
        self.calls_tools = bool(about.get("chat_template_caps", {}).get("supports_tool_calls"))
        self.tokens: int = about["default_generation_settings"]["n_ctx"]
        self._thread_id = ""
        self._unsaved = FileLock(
            self._folder / f"{secrets.token_hex(8)}{UNSAVED}", thread_local=False
        )

    def is_running(self) -> bool:
        return resident.running(self._folder) == self._address

    def client(self) -> httpx.AsyncClient:
        async def take_again(_: httpx.Request) -> None:
            """Another terminal may have had its turn between two requests of one answer."""
            await in_thread(self.take_for, self._thread_id)

        connection = self._address.connection(httpx.AsyncHTTPTransport)
        return httpx.AsyncClient(**connection, event_hooks={"request": [take_again]})

    async def post(self, path: str, **body: Any) -> Any:
        """Cancelling closes the connection, and then llama.cpp drops the job."""
        async with self.client() as http:
            response = await http.post(path, json=body)
        if response.is_error:
            raise ChatbotError(f"The embedded model failed: {response.text[:300]}")
        return response.json()

    async def read(self, prompt: str, slot: int) -> Any:
        """Fill a slot's cache without writing anything."""
        return await self.post("/completion", prompt=prompt, n_predict=0, id_slot=slot)

    async def odds(self, prompt: str, slot: int) -> dict[str, float]:
        """The probability of each likely next token."""
        answer = await self.post(
            "/completion", prompt=prompt, n_predict=1, n_probs=40, id_slot=slot
        )
        first = answer.get("completion_probabilities", [])[:1]
        return {t["token"]: math.exp(t["logprob"]) for one in first for t in one["top_logprobs"]}

    async def begin_routing_with(self, prefix: str) -> None:
        """Have the list of tools read, from the disk if it was read before."""
        name = hashlib.sha256(f"{self._model_id}{prefix}".encode()).hexdigest()[:16]
        file, loaded = self._settings.cache_folder / "routing" / name, self._folder / "routing"
        if _text(loaded) != name and not self._restore(ROUTING_SLOT, file):
            report(Progress("preparing the model for these tools (only once)"))
            size = (await self.read(prefix, ROUTING_SLOT))["tokens_evaluated"]
            self._save(ROUTING_SLOT, file, ROUTING_CACHES, most_tokens=size)
        loaded.write_text(name)

    def end_routing(self) -> None:
        """The slot is free for something else. The list of tools comes back from the disk."""
        (self._folder / "routing").unlink(missing_ok=True)

    def take_for(self, thread_id: str) -> None:
        """Before each request: what the model now reads is this thread's, or an unsaved one's."""
        self._thread_id, mark = thread_id, self._mark(thread_id)
        with FileLock(self._folder / "handover"):
            # The process looks only now and then, and a new mark would hide a deletion from it.
            resident.forget_what_is_gone(self._folder, self._address)
            if _text(self._folder / "holder") != str(mark):
                # What the last thread has left must not become part of this one's cache.
                self.end_routing()
                if thread_id:
                    self._restore(ANSWER_SLOT, self._thread_cache(thread_id))
            if thread_id:
                mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                mark.touch()
            elif not self._unsaved.is_locked:
                self._unsaved.acquire()
            (self._folder / "holder").write_text(str(mark), "utf-8")

    def leave(self, thread_id: str) -> None:
        """Reading a long thread again takes minutes; restoring its cache, a second."""
        self._unsaved.release()
        mark = self._mark(thread_id)
        with FileLock(self._folder / "handover"):
            if thread_id and mark.exists() and _text(self._folder / "holder") == str(mark):
                self._save(ANSWER_SLOT, self._thread_cache(thread_id), keep=2)

    def _mark(self, thread_id: str) -> Path:
        """Deleting anything of the user's empties the folder of prompt caches, and so this too."""
        saved = self._settings.prompt_caches / f"holder-{thread_id}"
        return saved if thread_id else Path(self._unsaved.lock_file)

    def _thread_cache(self, thread_id: str) -> Path:
        return self._settings.prompt_caches / f"thread-{thread_id}-{self._model_id}"

    def _save(self, slot: int, file: Path, keep: int, most_tokens: float = math.inf) -> None:
        """Keeps the newest few in its folder. More tokens than expected are another terminal's."""
        with self._draft() as draft:
            if self._slot_action(slot, "save", draft)["n_saved"] <= most_tokens:
                file.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.move(draft, file.with_name(draft.name))).replace(file)
                for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-keep]:
                    old.unlink()

    def _restore(self, slot: int, file: Path) -> bool:
        with self._draft() as draft:
            return bool(self._slot_action(slot, "restore", shutil.copyfile(file, draft)))
        return False

    def _slot_action(self, slot: int, action: str, file: Path) -> Any:
        response = self._http.post(f"/slots/{slot}?action={action}", json={"filename": file.name})
        return response.raise_for_status().json()

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """llama.cpp reads and writes caches in one folder only. A missing one only costs time."""
        draft = self._folder / f"draft-{secrets.token_hex(8)}"
        with suppress(httpx.HTTPError, OSError):
            draft.touch(mode=0o600)
            yield draft
        draft.unlink(missing_ok=True)


def _text(file: Path) -> str:
    with suppress(FileNotFoundError):
        return file.read_text("utf-8")
    return ""
