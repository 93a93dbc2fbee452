"""A hub repository becomes one GGUF file in the cache."""

import re
import shutil
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from chatbot.errors import ChatbotError
from chatbot.models import hub
from chatbot.models.embedded.convert import check_convertible, convert

PREFERRED = ("q4_0", "q4_k_m", "q4", "q5", "q8", "")


def fetch(repository: str, target: Path, progress: Callable[[str], None]) -> None:
    with hub.fetching(repository, target):
        if target.exists():
            return
        files = hub.list_files(repository)
        whole = [n for n in files if n.endswith(".gguf") and not re.search(r"mmproj|-of-\d", n)]
        if whole:
            name = next(name for kind in PREFERRED for name in whole if kind in name.lower())
            hub.download(repository, name, target, progress)
            return
        source = target.with_suffix(".source")
        for name in {"config.json", "tokenizer.json", "tokenizer_config.json"} & set(files):
            hub.download(repository, name, source / name, progress)
        check_convertible(source, repository)
        weights = [
            name for name in files if "/" not in name and fnmatch(name, "model*.safetensors")
        ]
        if not weights:
            raise ChatbotError(f"{repository} has neither a GGUF file nor safetensors.")
        for name in weights:
            hub.download(repository, name, source / name, progress)
        convert(source, source / "model.gguf", progress)
        (source / "model.gguf").replace(target)
        shutil.rmtree(source)
