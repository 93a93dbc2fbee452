"""Text becomes unit vectors, with a small ONNX model on the CPU."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chatbot.errors import ChatbotError, cause
from chatbot.events import Progress, report
from chatbot.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class OnnxEmbedder:
    def __init__(self, name: str, cache_folder: Path) -> None:
        self.name = name
        self._folder = cache_folder / "embeddings" / self.name.replace("/", "--")
        self._lock = threading.Lock()
        self._loaded: tuple[Any, Any] | None = None
        self._failure: ChatbotError | None = None

    @property
    def downloaded(self) -> bool:
        return (self._folder / "model.onnx").exists()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import numpy as np

        tokenizer, session = self._load()
        wanted = {entry.name for entry in session.get_inputs()}
        vectors = []
        # One at a time: padding costs as much as batching saves on a CPU, and a quantised
        # model's result would depend on the other texts of the batch.
        for text in texts:
            ids = np.array([tokenizer.encode(text[: MOST_TOKENS * 10]).ids], dtype=np.int64)
            if ids.shape[1] > MOST_TOKENS:
                ids = np.concatenate([ids[:, : MOST_TOKENS - 1], ids[:, -1:]], axis=1)
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            states = session.run(None, {name: inputs[name] for name in wanted})[0][0]
            vector = states.mean(axis=0) if states.ndim == 2 else states
            vectors.append(vector / np.linalg.norm(vector))
        return np.array(vectors, dtype=np.float32)

    def fluency(self, text: str) -> float:
        """The share of a text that the vocabulary holds as whole words, not as single letters."""
        tokenizer, _ = self._load()
        pieces = tokenizer.encode(text[:2000], add_special_tokens=False).ids
        # Decoding drops the mark for "unknown", which can stand for a whole sentence.
        decoded = tokenizer.decode(pieces, skip_special_tokens=True)
        letters, known = (len("".join(part.split())) for part in (text[:2000], decoded))
        return min(1.0, known / max(1, len(pieces)) / 4) * min(1.0, known / max(1, letters))

    def _load(self) -> tuple[Any, Any]:
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                self._loaded = self._loaded or self._open()
            except Exception as error:
                self._failure = ChatbotError(f"The embedding model is unavailable: {cause(error)}")
                raise self._failure from error
            return self._loaded

    def _open(self) -> tuple[Any, Any]:
        if not self.downloaded:
            self._download()
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Threads that spin after a job would take the cores from the embedded model.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(
            self._folder / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        return tokenizer.compile(), session

    def _download(self) -> None:
        from chatbot.models import hub

        with hub.fetching(self.name, self._folder):
            files = hub.list_files(self.name)
            if not (weights := next((name for name in WEIGHTS if name in files), None)):
                raise ChatbotError(f"{self.name} has no ONNX file. Check CHATBOT_EMBEDDINGS.")
            for name, target in (("tokenizer.json", "tokenizer.json"), (weights, "model.onnx")):
                hub.download(
                    self.name, name, self._folder / target, lambda text: report(Progress(text))
                )


_shared = cache(OnnxEmbedder)


def embedder_for(settings: Settings) -> OnnxEmbedder:
    """A process loads each model once."""
    return _shared(settings.get("CHATBOT_EMBEDDINGS") or DEFAULT, settings.cache_folder)
