"""llama.cpp's server, inside this process and reachable only by it."""

import math
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import xllamacpp

from chatbot.errors import ChatbotError

# Choosing a tool and answering each keep their own prompt cache, in one shared memory.
ROUTING_SLOT, ANSWER_SLOT = 0, 1
MEMORY_TOKENS, ROUTING_TOKENS = 8192, 1280


class Server:
    def __init__(self, file: Path, slots: Path) -> None:
        self.key = secrets.token_urlsafe()
        self._slots = slots
        slots.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._running = xllamacpp.Server(self._parameters(file))
        except RuntimeError as error:
            raise ChatbotError(
                f"Cannot load {file}: it is damaged, not a GGUF model, or too large for the memory."
            ) from error
        self.url: str = self._running.listening_address
        headers = {"Authorization": f"Bearer {self.key}"}
        self._http = httpx.Client(base_url=self.url, headers=headers, timeout=None, trust_env=False)
        about = self._http.get("/props").json()
        self.calls_tools = bool(about.get("chat_template_caps", {}).get("supports_tools"))
        size: int = about["default_generation_settings"]["n_ctx"]
        self.context = min(size, MEMORY_TOKENS - ROUTING_TOKENS)

    def read(self, prompt: str, slot: int) -> None:
        """Fill a slot's cache without writing anything."""
        self._post("/completion", prompt=prompt, n_predict=0, id_slot=slot)

    async def read_until_cancelled(self, prompt: str, slot: int) -> None:
        """Like `read`, but llama.cpp drops the job when the connection closes."""
        body = {"prompt": prompt, "n_predict": 0, "id_slot": slot, "stream": True}
        async with httpx.AsyncClient(timeout=None, trust_env=False, verify=False) as http:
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
        draft = self._slots / f"thread-draft-{secrets.token_hex(8)}"
        with suppress(ChatbotError, OSError):
            draft.touch(mode=0o600)
            yield draft
        draft.unlink(missing_ok=True)

    def _post(self, path: str, **body: Any) -> Any:
        response = self._http.post(path, json=body)
        if response.is_error:
            raise ChatbotError(f"The embedded model failed: {response.text[:300]}")
        return response.json()

    def _parameters(self, file: Path) -> Any:
        p = xllamacpp.CommonParams()
        p.model.path, p.verbosity, p.offline = str(file), -1, True
        p.hostnames, p.api_keys, p.ui, p.endpoint_slots = ["127.0.0.1"], [self.key], False, False
        p.cors_origins, p.cors_credentials = "http://127.0.0.1:1", False
        p.n_ctx, p.n_parallel, p.kv_unified = MEMORY_TOKENS, 2, True
        p.cache_idle_slots, p.cache_ram_mib, p.slot_save_path = False, 0, f"{self._slots}{os.sep}"
        # Small batches notice a cancelled request soon. Mapping the file would hold it twice.
        p.n_batch = p.n_ubatch = 64
        p.load_mode, p.fit_params = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE, False
        p.cache_type_k = xllamacpp.ggml_type.GGML_TYPE_Q8_0
        p.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        cores = os.cpu_count() or 1
        p.cpuparams.n_threads = p.cpuparams_batch.n_threads = max(min(cores, 4), min(cores // 2, 8))
        return p
