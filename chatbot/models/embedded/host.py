"""The resident process itself: llama.cpp's server, and a watch on the files of `resident.py`.

It closes its standard output when it is ready. What it prints before that is an error.
"""

import math
import os
import secrets
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from chatbot.models.embedded.resident import HTTP_THREADS, Address, forget_what_is_gone


def usable_cores() -> int:
    """Not the machine's: a container or `taskset` may allow fewer. Twin threads gain nothing."""
    cores = os.process_cpu_count() or 1
    cores = max(min(cores, 4), min(cores // 2, 16))
    with suppress(KeyError, ValueError):
        cores = min(cores, max(1, int(os.environ["OMP_NUM_THREADS"])))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def parameters(llama: Any, model: str, tokens: int, host: str, key: str, slots: Path) -> Any:
    p = llama.CommonParams()
    p.model.path, p.verbosity, p.offline = model, -1, True
    p.hostnames, p.api_keys, p.ui, p.endpoint_slots = [host], [key], False, False
    p.cors_origins, p.cors_credentials = "http://127.0.0.1:1", False
    p.n_threads_http = HTTP_THREADS
    p.n_ctx, p.n_parallel, p.kv_unified, p.fit_params = tokens, 2, True, False
    p.cache_idle_slots, p.cache_ram_mib, p.slot_save_path = False, 0, f"{slots}{os.sep}"
    p.n_cache_reuse = 16  # when old turns are dropped, the later ones need not be read again
    p.cpuparams.n_threads = p.cpuparams_batch.n_threads = usable_cores()
    if sys.platform == "darwin":
        p.n_gpu_layers = 999  # all of them, on Metal
        return p
    # Small batches notice a cancelled request soon. Mapping the file would hold it twice.
    p.n_batch = p.n_ubatch = 64
    p.load_mode = llama.llama_load_mode.LLAMA_LOAD_MODE_NONE
    p.cache_type_k = llama.ggml_type.GGML_TYPE_Q8_0
    p.flash_attn_type = llama.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    return p


def serve(llama: Any, folder: Path, model: str, tokens: int, version: str, idle: float) -> None:
    private = tempfile.mkdtemp()  # a socket's path must be short
    socket = None if sys.platform == "win32" else os.path.join(private, "model.sock")
    key = secrets.token_urlsafe()
    try:
        for stale in (folder / "holder", folder / "routing", *folder.glob("draft-*")):
            stale.unlink(missing_ok=True)
        server = llama.Server(parameters(llama, model, tokens, socket or "127.0.0.1", key, folder))
        url = "http://localhost" if socket else server.listening_address
        address = Address(url, socket, key, version)
        address.publish(folder)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        last_use = time.time()
        while (folder / "address").exists() and time.time() - last_use < idle:
            work = time.process_time()
            time.sleep(0.2)
            with suppress(FileNotFoundError):
                last_use = max(last_use, (folder / "holder").stat().st_mtime)
            if time.process_time() - work > 0.05:  # a long request is still being answered
                last_use = time.time()
            with FileLock(folder / "handover"):
                forget_what_is_gone(folder, address)
    finally:
        (folder / "address").unlink(missing_ok=True)
        shutil.rmtree(private, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    try:
        import xllamacpp
    except ImportError as error:
        print(error)
        sys.exit(1)
    if sys.argv[1:]:
        folder, model, tokens, version, idle = sys.argv[1:]
        with FileLock(Path(folder, "alive")):
            serve(xllamacpp, Path(folder), model, int(tokens), version, float(idle))
