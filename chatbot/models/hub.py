"""Files from the model hub. Its own client starts an interrupted download over; this goes on."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from filelock import FileLock
from huggingface_hub import (
    HfApi,
    get_hf_file_metadata,
    get_session,
    hf_hub_url,
    is_offline_mode,
    set_client_factory,
)
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from chatbot import transport
from chatbot.errors import ChatbotError, cause
from chatbot.limits import MB

ATTEMPTS = 5
set_client_factory(lambda: transport.client(timeout=60))


@contextmanager
def fetching(repository: str, target: Path) -> Iterator[None]:
    """One process at a time fetches a model, and a failure is explained."""
    if is_offline_mode():  # the library checks this only in its own client
        raise ChatbotError(f"{repository} is not downloaded yet, and HF_HUB_OFFLINE is set.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            yield
    except ChatbotError:
        raise
    except Exception as error:
        raise ChatbotError(
            f"Cannot download {repository} from the model hub ({cause(error)}). "
            "Check its name, the network, the free disk space and, if it is gated or you are "
            "rate-limited, HF_TOKEN; what arrived is kept."
        ) from error


def list_files(repository: str) -> list[str]:
    return [file.rfilename for file in HfApi().model_info(repository, timeout=20).siblings or []]


def size(repository: str, name: str) -> int:
    return get_hf_file_metadata(hf_hub_url(repository, name), timeout=20).size or 0


def download(repository: str, name: str, target: Path, progress: Callable[[str], None]) -> None:
    if target.exists():
        return
    url = hf_hub_url(repository, name)
    about = get_hf_file_metadata(url, timeout=20)
    version = re.sub(r"\W", "", about.etag or "")
    partial = target.with_name(f"{target.name}.{version[:12]}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            _append(
                url, partial, about.size, lambda text: progress(f"downloading {repository}: {text}")
            )
            break
        except httpx2.TransportError:
            if not attempts_left:
                raise
    with partial.open("rb") as file:
        # The hub's tag is a SHA-256 for large files only.
        intact = len(version) != 64 or hashlib.file_digest(file, "sha256").hexdigest() == version
    intact = intact and about.size in (None, partial.stat().st_size)
    if not intact:
        partial.unlink()
        raise ChatbotError(f"{name} of {repository} arrived damaged. Try again.")
    partial.replace(target)


def _append(url: str, partial: Path, size: int | None, progress: Callable[[str], None]) -> None:
    with partial.open("ab") as file:
        if file.tell() == size:
            return
        headers = build_hf_headers() | {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
        with get_session().stream("GET", url, headers=headers) as reply:
            if reply.raise_for_status().status_code != httpx2.codes.PARTIAL_CONTENT:
                file.seek(file.truncate(0))
            for block in reply.iter_bytes():
                file.write(block)
                if total := (size or 0) // MB:
                    progress(f"{file.tell() // MB} of {total} MB")
