"""A hub repository becomes one GGUF file in the cache."""

import math
import re
import shutil
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import httpx
from huggingface_hub.errors import HfHubHTTPError

from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.limits import MB
from chatbot.models import hub
from chatbot.models.embedded.convert import check_convertible, convert
from chatbot.models.embedded.resident import check_llama_cpp

PREFERRED = ("q4_0", "q4_k_m", "q4", "q5", "q8", "")
# Where a publisher has only its weights, others may have converted them already.
READY = {"HuggingFaceTB/SmolLM3-3B": "ggml-org/SmolLM3-3B-GGUF"}
NOT_SERVED = (401, 403, 404)  # any other failure may pass, and the weights are three times as large
SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def fetch(repository: str, target: Path, progress: Callable[[str], None]) -> None:
    with hub.fetching(repository, target):
        if target.exists():
            return
        check_llama_cpp()
        if repository in READY:
            try:
                return _download_gguf(READY[repository], target, progress)
            except (HfHubHTTPError, httpx.HTTPStatusError) as error:
                if error.response.status_code not in NOT_SERVED:
                    raise
        files = hub.list_files(repository)
        if _whole_ggufs(files):
            return _download_gguf(repository, target, progress)
        source = target.with_suffix(".source")
        weights = [
            name for name in files if "/" not in name and fnmatch(name, "model*.safetensors")
        ]
        if not weights:
            raise ChatbotError(f"{repository} has neither a GGUF file nor safetensors.")
        size = _size(repository, weights)
        report(Status(f"downloading the weights of {repository} ({size}), to convert them here"))
        for name in filter(files.__contains__, SMALL_FILES):
            hub.download(repository, name, source / name, progress)
        check_convertible(source, repository)
        for name in weights:
            hub.download(repository, name, source / name, progress)
        convert(source, source / "model.gguf", progress)
        (source / "model.gguf").replace(target)
        shutil.rmtree(source)


def _whole_ggufs(files: list[str]) -> list[str]:
    return [
        name for name in files if name.endswith(".gguf") and not re.search(r"mmproj|-of-\d", name)
    ]


def _download_gguf(repository: str, target: Path, progress: Callable[[str], None]) -> None:
    whole = _whole_ggufs(hub.list_files(repository))
    name = next(name for kind in PREFERRED for name in whole if kind in name.lower())
    report(Status(f"downloading {name} from {repository} ({_size(repository, [name])})"))
    hub.download(repository, name, target, progress)


def _size(repository: str, names: list[str]) -> str:
    size = sum(hub.size(repository, name) for name in names)
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{math.ceil(size / MB)} MB"
