"""llama.cpp's server, started by this process and reachable only by it."""

import json
import math
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from chatbot.errors import ChatbotError

# Choosing a tool and answering each keep their own prompt cache, in one shared memory.
ROUTING_SLOT, ANSWER_SLOT = 0, 1
MEMORY_TOKENS, ROUTING_TOKENS = 8192, 1280
# No proxy, no limit on the minutes that a CPU may take, and a new connection for each request:
# llama.cpp closes one after a stream, though it has promised to keep it.
CONNECTION: dict[str, Any] = {
    "trust_env": False,
    "timeout": None,
    "verify": False,  # plain HTTP on loopback; loading the certificates would only take time
    "limits": httpx.Limits(max_keepalive_connections=0),
}


class Server:
    def __init__(self, file: Path, slots: Path) -> None:
        self.key = secrets.token_urlsafe()
        self._slots = slots
        slots.mkdir(mode=0o700, parents=True, exist_ok=True)
        # -P: a `chatbot` folder in the working directory must not be run instead. A session of its
        # own keeps Ctrl-C away from it.
        self._host = subprocess.Popen(
            [sys.executable, "-P", "-m", "chatbot.models.embedded.host"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        setup = {"file": str(file), "slots": str(slots), "key": self.key, "tokens": MEMORY_TOKENS}
        print(json.dumps(setup), file=self._host.stdin, flush=True)
        ready = (
            line.split()[1] for line in self._host.stdout or () if line.startswith("listening ")
        )
        self.url = next(ready, "")
        if not self.url:
            raise ChatbotError(
                f"Cannot load {file}: it is damaged, not a GGUF model, or too large for the memory."
            )
        headers = {"Authorization": f"Bearer {self.key}"}
        self._http = httpx.Client(base_url=self.url, headers=headers, **CONNECTION)
        about = self._http.get("/props").json()
        self.calls_tools = bool(about.get("chat_template_caps", {}).get("supports_tools"))
        size: int = about["default_generation_settings"]["n_ctx"]
        self.context = min(size, MEMORY_TOKENS - ROUTING_TOKENS)

    def stop(self) -> None:
        self._host.kill()
        self._host.communicate()

    def read(self, prompt: str, slot: int) -> None:
        """Fill a slot's cache without writing anything."""
        self._post("/completion", prompt=prompt, n_predict=0, id_slot=slot)

    async def read_until_cancelled(self, prompt: str, slot: int) -> None:
        """Like `read`, but llama.cpp drops the job when the connection closes."""
        body = {"prompt": prompt, "n_predict": 0, "id_slot": slot, "stream": True}
        async with httpx.AsyncClient(**CONNECTION) as http:
            with suppress(httpx.HTTPError):  # the next request will tell
                await http.post(f"{self.url}/completion", json=body, headers=self._http.headers)

    def format(self, messages: list[dict[str, str]]) -> str:
        return str(self._post("/apply-template", messages=messages)["prompt"])

    def next_word(self, prompt: str, slot: int) -> dict[str, float]:
        """The probability of each likely next token, without its case and spaces."""
        answer = self._post("/completion", prompt=prompt, n_predict=1, n_probs=40, id_slot=slot)
        chances: dict[str, float] = {}
        for position in answer.get("completion_probabilities", [])[:1]:
            for entry in position["top_logprobs"]:
                word = entry["token"].strip().lower()
                chances[word] = chances.get(word, 0) + math.exp(entry["logprob"])
        return chances

    def save(self, slot: int, file: Path, keep: int) -> None:
        """Keeps the newest few in its folder. Best effort: a missing cache only costs time."""
        with self._draft() as draft:
            self._post(f"/slots/{slot}?action=save", filename=draft.name)
            file.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.move(draft, file.with_name(draft.name))).replace(file)
            for old in sorted(file.parent.iterdir(), key=os.path.getmtime)[:-keep]:
                old.unlink()

    def restore(self, slot: int, file: Path) -> bool:
        with self._draft() as draft:
            source = file if file.parent == self._slots else Path(shutil.copyfile(file, draft))
            return bool(self._post(f"/slots/{slot}?action=restore", filename=source.name))
        return False

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """llama.cpp reads and writes caches in one folder only."""
        draft = self._slots / f"draft-{secrets.token_hex(8)}"
        with suppress(ChatbotError, OSError):
            draft.touch(mode=0o600)
            yield draft
        draft.unlink(missing_ok=True)

    def _post(self, path: str, **body: Any) -> Any:
        try:
            response = self._http.post(path, json=body)
        except httpx.HTTPError as error:
            raise ChatbotError("The embedded model has stopped. Is the memory full?") from error
        if response.is_error:
            raise ChatbotError(f"The embedded model failed: {response.text[:300]}")
        return response.json()
