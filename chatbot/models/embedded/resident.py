"""The process that keeps a model loaded for all of a user's terminals and scripts.

Its files are in a folder that only that user can open:

- `alive`, which it keeps locked;
- `address`, which says how to reach it. It ends when that is deleted;
- `holder`, which names the file that stands for the thread that it has read. It forgets the thread
  when that file is deleted or, if the thread is unsaved, no longer locked.
"""

import hashlib
import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from chatbot import background
from chatbot.errors import ChatbotError

IDLE_SECONDS = 600
# Choosing a tool and answering each keep their own prompt cache, in one shared memory.
ROUTING_SLOT, ANSWER_SLOT = 0, 1
UNSAVED = ".unsaved"
HOST_SETTINGS = {
    # Threads that spin while they wait make an answer ten times slower beside one busy program.
    "GOMP_SPINCOUNT": "3000",
    # Freed memory is overwritten, so a forgotten thread's text does not linger in it.
    "GLIBC_TUNABLES": "glibc.malloc.perturb=255:glibc.malloc.tcache_count=0",
}


@dataclass(frozen=True)
class Address:
    url: str
    socket: str | None  # where the system has no such sockets, the URL's port is used
    key: str
    version: str

    def connection(self, transport: Any) -> dict[str, Any]:
        """For an httpx client. A CPU may take minutes, and llama.cpp closes a used connection."""
        import httpx

        once = httpx.Limits(max_keepalive_connections=0)
        return {
            "base_url": self.url,
            "headers": {"Authorization": f"Bearer {self.key}"},
            "transport": transport(uds=self.socket, limits=once, verify=False),  # there is no TLS
            "timeout": None,
            "trust_env": False,
        }

    def publish(self, folder: Path) -> None:
        (folder / "draft").write_text(json.dumps(asdict(self)))
        (folder / "draft").replace(folder / "address")


def is_locked(file: Path) -> bool:
    try:
        with FileLock(file, timeout=0):
            return False
    except Timeout:
        return True


def running(folder: Path) -> Address | None:
    try:
        address = Address(**json.loads((folder / "address").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return address if is_locked(folder / "alive") else None


def folder_for(cache: Path, model: Path) -> Path:
    """Machines may share a home folder, but not a process."""
    name = hashlib.sha256(f"{platform.node()} {model}".encode(errors="replace")).hexdigest()[:16]
    (cache / "running").mkdir(mode=0o700, parents=True, exist_ok=True)
    (cache / "running" / name).mkdir(exist_ok=True)
    return cache / "running" / name


def start(folder: Path, model: Path, tokens: int) -> Address:
    """The process for this model: the one that runs, unless the model or the code has changed."""
    library = find_spec("xllamacpp")
    files = [model, Path(__file__), Path(__file__).with_name("host.py")]
    files += [Path(library.origin)] if library and library.origin else []
    version = str([(file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    with FileLock(folder / "starting"):
        address = running(folder)
        if address and address.version == version:
            return address
        stop(folder)
        _spawn(str(folder), str(model), str(tokens), version, str(IDLE_SECONDS))
        if address := running(folder):
            return address
    raise ChatbotError(
        f"Cannot load {model}: it is damaged, not a GGUF model, or too large for the memory."
    )


def stop(folder: Path) -> bool:
    """Returns whether it was running."""
    was_running = is_locked(folder / "alive")
    while is_locked(folder / "alive"):
        (folder / "address").unlink(missing_ok=True)
        time.sleep(0.05)
    return was_running


def check_llama_cpp() -> None:
    _spawn()


def _spawn(*arguments: str) -> None:
    """Returns once the host is ready or has ended. It gets none of the user's keys."""
    usual = ("PATH", "HOME", "TMP", "TEMP", "SYSTEMROOT", "LD_", "DYLD_", "PYTHON", "CUDA", "GGML")
    environment = {name: value for name, value in os.environ.items() if name.startswith(usual)}
    host = subprocess.Popen(
        [sys.executable, "-P", "-m", "chatbot.models.embedded.host", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=Path(sys.executable).anchor,
        env=HOST_SETTINGS | environment,
        start_new_session=True,  # Ctrl-C and a closed terminal do not reach it
    )
    assert host.stdout
    with host.stdout:
        problem = host.stdout.read().decode(errors="replace").strip()
    background.start(host.wait)
    if problem:
        remedy = " Install your system's libgomp (Debian: libgomp1)." if "gomp" in problem else ""
        raise ChatbotError(f"llama.cpp cannot run on this computer: {problem}.{remedy}")
