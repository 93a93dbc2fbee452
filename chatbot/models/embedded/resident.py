"""The process that keeps a model loaded for all of a user's terminals and scripts.

Its files are in a folder that only that user can open:

- `alive`, which it keeps locked;
- `address`, which says how to reach it. It ends when that is deleted;
- `holder`, which names the file that stands for the thread that it has read. It forgets the thread
  when that file is deleted;
- `*.unsaved`, one for each unsaved thread that it has read. It forgets when one is unlocked.
"""

import glob
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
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
HTTP_THREADS = 6
HOST_SETTINGS = {
    # Threads that spin while they wait make an answer ten times slower beside one busy program.
    "GOMP_SPINCOUNT": "3000",
    # Freed memory is overwritten, so a forgotten thread's text does not linger in it.
    "GLIBC_TUNABLES": (
        "glibc.malloc.perturb=255:glibc.malloc.tcache_count=0:glibc.pthread.stack_cache_size=0"
    ),
}
# What it needs of the user's environment. Names count whole: HOMEBREW_GITHUB_API_TOKEN is no HOME.
INHERITED = re.compile(
    r"(DY)?LD_(\w*LIBRARY_PATH|PRELOAD)|PYTHON(PATH|HOME|USERBASE|UTF8|PYCACHEPREFIX)"
    r"|PATH|HOME|TMP|TMPDIR|TEMP|SYSTEMROOT|CUDA_(PATH|VISIBLE_DEVICES)|GGML_\w+|OMP_NUM_THREADS"
)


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
    address = _published(folder)
    return address if address and is_locked(folder / "alive") else None


def _published(folder: Path) -> Address | None:
    try:
        return Address(**json.loads((folder / "address").read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def folder_for(cache: Path, model: Path) -> Path:
    """Machines may share a home folder, but not a process."""
    name = hashlib.sha256(f"{platform.node()} {model}".encode(errors="replace")).hexdigest()[:16]
    (cache / "running").mkdir(mode=0o700, parents=True, exist_ok=True)
    (cache / "running" / name).mkdir(exist_ok=True)
    return cache / "running" / name


def size(model: Path) -> int:
    """With the other parts of a split model, which is named by its first."""
    parts = model.parent.glob(glob.escape(model.name).replace("-00001-of-", "-?????-of-"))
    return sum(part.stat().st_size for part in parts)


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
    address, was_running = _published(folder), is_locked(folder / "alive")
    if address and not was_running:  # it crashed, and could not tidy up
        (folder / "address").unlink(missing_ok=True)
        if address.socket:
            with suppress(OSError):
                os.unlink(address.socket)
                os.rmdir(os.path.dirname(address.socket))
    while is_locked(folder / "alive"):
        (folder / "address").unlink(missing_ok=True)
        time.sleep(0.05)
    return was_running


def forget_what_is_gone(folder: Path, address: Address) -> None:
    """The caller holds the lock `handover`."""
    import httpx

    # A slot may still hold an unsaved thread when another has become the holder.
    ended = [mark for mark in folder.glob(f"*{UNSAVED}") if not is_locked(mark)]
    holder = folder / "holder"
    if not ended and (not holder.exists() or Path(holder.read_text("utf-8")).exists()):
        return
    with httpx.Client(**address.connection(httpx.HTTPTransport)) as http:
        for slot in (ROUTING_SLOT, ANSWER_SLOT):
            # A slot keeps its last request and reply even when its cache is erased.
            http.post("/completion", json={"prompt": ".", "n_predict": 1, "id_slot": slot})
            http.post(f"/slots/{slot}?action=erase", json={})
        # The server's threads take turns, and each keeps its last request on its stack.
        filler = {"messages": [{"role": "user", "content": "." * 40_000}]}
        for _ in range(3 * HTTP_THREADS):
            http.post("/apply-template", json=filler)
    for file in (folder / "routing", *ended, holder):
        file.unlink(missing_ok=True)


def check_llama_cpp() -> None:
    _spawn()


def _spawn(*arguments: str) -> None:
    """Returns once the host is ready or has ended. It gets none of the user's keys."""
    environment = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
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
    if not (arguments or problem) and host.wait():
        problem = f"loading it ends with code {host.returncode}"
    background.start(host.wait)
    if problem:
        remedy = " Install your system's libgomp (Debian: libgomp1)." if "gomp" in problem else ""
        raise ChatbotError(f"llama.cpp cannot run on this computer: {problem}.{remedy}")
