"""A hub repository becomes a GGUF file in the cache, or the parts of one."""

import math
import re
import shutil
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import httpx2
from huggingface_hub.errors import HfHubHTTPError

from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.limits import MB
from chatbot.models import hub
from chatbot.models.embedded.convert import check_convertible, convert
from chatbot.models.embedded.resident import check_llama_cpp

PREFERRED = ("q4_0", "q4_k_m", "q4", "fp4", "q5", "q6", "q8", "q3", "f16", "")
# Files that serve a model and are none: for speculation, images, quantising or fine-tuning.
COMPANIONS = {"draft", "drafter", "mtp", "eagle", "eagle3", "dflash", "imatrix", "lora", "vocab"}
PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
# Where a publisher has only its weights, others may have converted them already.
READY = {"HuggingFaceTB/SmolLM3-3B": "ggml-org/SmolLM3-3B-GGUF"}
NOT_SERVED = (401, 403, 404)  # any other failure may pass, and the weights are three times as large
SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")


def fetch(model: str, target: Path, progress: Callable[[str], None]) -> None:
    """`model` is REPOSITORY or REPOSITORY:QUANTISATION."""
    repository, _, wanted = model.partition(":")
    with hub.fetching(repository, target):
        if target.exists():
            return
        check_llama_cpp()
        if repository in READY:
            try:
                return _download_gguf(READY[repository], wanted, target, progress)
            except (HfHubHTTPError, httpx2.HTTPStatusError) as error:
                if error.response.status_code not in NOT_SERVED:
                    raise
        files = hub.list_files(repository)
        if wanted or _models(files):
            return _download_gguf(repository, wanted, target, progress)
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


def choose_file(repository: str, files: list[str], wanted: str = "") -> str:
    models = _models(files)
    models = [name for name in models if not _is_companion(name, repository)] or models
    pattern = re.compile(rf"(?i)(?<![a-z\d]){re.escape(wanted)}(?!\w)")
    if not (fitting := [name for name in models if not wanted or pattern.search(name)]):
        kinds = re.findall(r"\b(?:[IT]?Q|B?F|MXFP)\d\w*", " ".join(models).upper())
        has = ", ".join(sorted(set(kinds))) or "none"
        raise ChatbotError(f"{repository} has no GGUF file of the kind {wanted}. It has {has}.")
    fitting.sort(key=len)  # Q4_0 before its variants, such as Q4_0_4_8
    return next(name for kind in PREFERRED for name in fitting if kind in name.lower())


def _models(files: list[str]) -> list[str]:
    """A split model is known by its first part."""
    ggufs = [name for name in files if name.endswith(".gguf") and "mmproj" not in name.lower()]
    return [name for name in ggufs if "-00001-of-" in name or not PART.search(name)]


def _is_companion(name: str, repository: str) -> bool:
    """By a word that says so, or by another number of parameters than the repository's."""
    words, title = (re.findall(r"\d+\.\d+b|[a-z\d]+", text.lower()) for text in (name, repository))
    sizes, own = ({w for w in each if re.fullmatch(r"[\d.]+[bm]", w)} for each in (words, title))
    named = COMPANIONS & {words[0], *set(words).difference(title)}
    return bool(named or (sizes and own and not sizes & own))


def _download_gguf(
    repository: str, wanted: str, target: Path, progress: Callable[[str], None]
) -> None:
    name = choose_file(repository, hub.list_files(repository), wanted)
    parts = {name: target}
    if split := PART.search(name):
        # llama.cpp finds the parts by these endings. The first comes last: it says "complete".
        endings = [f"-{n:05}-of-{split[1]}.gguf" for n in range(int(split[1]), 0, -1)]
        parts = {PART.sub(end, name): target.with_name(target.stem + end) for end in endings}
    report(Status(f"downloading {name} from {repository} ({_size(repository, list(parts))})"))
    for part, file in parts.items():
        hub.download(repository, part, file, progress)


def _size(repository: str, names: list[str]) -> str:
    size = sum(hub.size(repository, name) for name in names)
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{math.ceil(size / MB)} MB"
