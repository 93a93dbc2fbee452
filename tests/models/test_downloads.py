"""The embedded model's file from a hub on loopback, and what needs only a toy model from there."""

import hashlib
import json
import re
import threading

import gguf
import numpy as np
import pytest
from safetensors.numpy import save

from chatbot.errors import ChatbotError
from chatbot.models import hub
from chatbot.models.choice import EMBEDDED
from chatbot.models.embedded.convert import convert
from chatbot.models.embedded.files import READY, choose_file
from tests.conftest import cache_settings, not_preloaded, stop_models
from tests.proxies import SocksProxy

READY_FILE = "SmolLM3-Q4_K_M.gguf"
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"


def parrot():
    """The files of a model of one layer, which can say nothing but "a"."""
    # The 256 letters in which a byte-level tokenizer spells bytes.
    letters = [*range(33, 127), *range(161, 173), *range(174, 324)]
    vocabulary = {token: n for n, token in enumerate([*map(chr, letters), "xy"])}
    end, width = len(vocabulary), 128  # with 32, llama.cpp crashes when it shifts a cache
    config = {"model_type": "smollm3", "hidden_size": width, "intermediate_size": width}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    config |= {"max_position_embeddings": 8_192, "rms_norm_eps": 1e-6, "rope_theta": 1e4}
    tokenizer = {
        "model": {"vocab": vocabulary, "merges": ["x y"]},
        "added_tokens": [{"id": end, "content": "<|im_end|>", "special": True}],
        "pre_tokenizer": {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]},
    }
    weights = {"embed_tokens": np.ones((end + 1, width)), "norm": np.ones(width)}
    weights["embed_tokens"][vocabulary["a"]] = 2
    for name in ("input_layernorm", "post_attention_layernorm"):
        weights[f"layers.0.{name}"] = np.ones(width)
    for name in (*(f"self_attn.{x}" for x in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
        weights[f"layers.0.{name}_proj"] = np.zeros((width, width))
    described = {
        "config.json": config | {"bos_token_id": end, "eos_token_id": end},
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"chat_template": TEMPLATE},
    }
    tensors = {f"model.{name}.weight": value.astype("f4") for name, value in weights.items()}
    files = {name: json.dumps(content).encode() for name, content in described.items()}
    return files | {"model.safetensors": save(tensors)}


class Hub:
    def __init__(self, web):
        self.web, self.sent = web, []
        self.before_sending = lambda name: None

    def publish(self, repository, files):
        listing = {"id": repository, "siblings": [{"rfilename": name} for name in files]}
        self.web.routes[f"/api/models/{repository}"] = lambda http: http.send(listing)
        for name, data in files.items():
            self.web.routes[f"/{repository}/resolve/main/{name}"] = self._route(name, data)

    def _route(self, name, data):
        def serve(http):
            if http.command == "GET":
                if status := self.before_sending(name):
                    return http.send("refused", status)
                self.sent.append(name)
            about = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "0" * 40}
            return http.send(data, headers=about)

        return serve


@pytest.fixture
def models(chatbot, web, tmp_path):
    """A first run: no key and an empty cache. The hub has the parrot under the default's name."""
    chatbot.env |= cache_settings(tmp_path) | {"HF_ENDPOINT": web.url, "HF_HOME": str(tmp_path)}
    chatbot.env |= dict.fromkeys(
        ("CHATBOT_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"), ""
    )
    for name, data in parrot().items():
        source = chatbot.write(f"source/{name}", data).parent
    convert(source, ready := source / READY_FILE, lambda _: None)
    models = Hub(web)
    models.publish(EMBEDDED, parrot())
    models.publish(READY[EMBEDDED], {"SmolLM3-f16.gguf": b"large", READY_FILE: ready.read_bytes()})
    yield models
    stop_models(tmp_path / "chatbot")


def test_with_no_key_the_download_is_announced_and_not_begun(terminal, models, web):
    web.routes.clear()
    screen = terminal("chat", size=(200, 24)).say("/tools")
    assert "on this computer" in screen.lines[0] and "1.9 GB" in screen.lines[1]
    assert "keys set openai" in screen.lines[2] and not web.visits
    assert "Cannot download" in screen.say("hello").text


def test_the_ready_file_is_named_with_its_size_before_its_first_byte(terminal, models):
    shown = threading.Event()
    models.before_sending = lambda name: None if shown.wait(60) else 500
    screen = terminal("basic", "hi", size=(200, 24))
    screen.sees(f"downloading {READY_FILE} from {READY[EMBEDDED]} (1 MB)")
    shown.set()
    assert screen.exit_code() == 0 and "aaaa" in screen.text
    assert models.sent == [READY_FILE]


@pytest.mark.parametrize(("refused", "status"), [("list", 403), ("list", 404), ("file", 403)])
def test_without_the_ready_file_the_weights_are_converted(chatbot, models, web, refused, status):
    if refused == "list":
        web.routes[f"/api/models/{READY[EMBEDDED]}"] = lambda http: http.send("refused", status)
    models.before_sending = {READY_FILE: status}.get
    result = chatbot("basic", "hi")
    assert f"the weights of {EMBEDDED} (1 MB)" in result.stderr and "aaaa" in result.stdout
    assert not list(chatbot.folder.glob("chatbot/models/*.source"))


def test_a_passing_failure_does_not_start_the_larger_download(chatbot, models, web):
    web.routes[f"/api/models/{READY[EMBEDDED]}"] = lambda http: http.send("oops", 500)
    assert "Cannot download" in chatbot("basic", "hi", code=1).stderr and not models.sent


@pytest.mark.parametrize(
    ("library", "advice"),
    [
        ("raise ImportError('libgomp.so.1: cannot open shared object file')", "libgomp1"),
        ("import os; os._exit(132)", "132"),  # as on a processor that lacks an instruction
    ],
)
def test_nothing_is_downloaded_if_llama_cpp_cannot_run(chatbot, models, web, library, advice):
    broken = chatbot.write("broken/xllamacpp.py", library).parent
    result = chatbot("basic", "hi", code=1, PYTHONPATH=str(broken))
    assert "llama.cpp cannot run" in result.stderr and advice in result.stderr and not web.visits


@pytest.mark.parametrize(
    ("model", "right", "others"),
    [
        ("a/M-GGUF", "Q4_K_M/M-Q4_K_M-00001-of-00002", "M-Q2_K Q4_K_M/M-Q4_K_M-00002-of-00002"),
        ("a/M-GGUF", "M-Q4_K_M", "M-DRAFT-Q4_0 draft/M-Q4_0 mmproj-Q4_0 M-imatrix"),
        ("a/M-MTP-GGUF", "M-MTP-Q4_K_M", "mtp-M-Q4_0"),
        ("a/M-32B-GGUF", "M-32B-Q4_K_M", "M-0.5B-Q4_0"),
        ("a/M-draft-GGUF", "draft-Q4_0", "draft-Q8_0"),
        ("a/M-GGUF", "M-Q6_K", "M-Q2_K M-IQ1_S"),
        ("a/M-GGUF:q8_0", "M.Q8_0", "M.Q4_0 mmproj-Q8_0"),
        ("a/M-GGUF:F16", "M-long-F16", "M-BF16"),
    ],
)
def test_which_file_is_the_model(model, right, others):
    repository, _, wanted = model.partition(":")
    files = [f"{name}.gguf" for name in (*others.split(), right)]
    assert choose_file(repository, files, wanted) == files[-1]


def test_a_quantisation_that_is_not_there_names_those_that_are():
    with pytest.raises(ChatbotError, match=r"Q4_K. It has IQ2_M, Q4_K_M\."):
        choose_file("a/M", ["M-Q4_K_M.gguf", "M.IQ2_M.gguf"], "Q4_K")


def test_a_split_model_comes_through_a_proxy_and_answers(chatbot, models, web):
    whole = gguf.GGUFReader(chatbot.folder / "source" / READY_FILE)
    writer = gguf.GGUFWriter(chatbot.folder / "p-Q8_0.gguf", "smollm3", split_max_tensors=6)
    for name, field in whole.fields.items():
        if not name.startswith(("GGUF.", "general.architecture")):
            writer.add_key_value(name, field.contents(), *field.types)
    for tensor in whole.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    parts = {f"Q8_0/{part.name}": part.read_bytes() for part in chatbot.folder.glob("p-Q8_0-*")}
    models.publish("a/p", parts | {"p-Q4_0.gguf": b"other"})
    with SocksProxy(web) as proxy:
        chatbot.env |= {"HF_ENDPOINT": "http://hub.test", "ALL_PROXY": proxy.url}
        assert "aaaa" in chatbot("basic", "-m", "local:a/p:Q8_0", "hi").stdout
    assert len(parts) == 2 and sorted(models.sent) == sorted(parts)
    assert "download" not in chatbot("basic", "-m", "local:a/p:Q8_0", "hi").stderr


def test_a_thread_goes_on_with_its_own_local_model(chatbot, models, web):
    models.publish("a/parrot", parrot())
    chatbot("chat", "--no-tools", "-m", "local:a/parrot", "--thread", "t", "hi")
    web.visits.clear()
    assert (
        "aaaa" in chatbot("chat", "--no-tools", "--thread", "t", "again").stdout and not web.visits
    )


def test_a_reply_that_loops_is_stopped(chatbot, models):
    result = chatbot("basic", "hi")
    assert "repeating itself" in result.stderr and 100 < result.stdout.count("a") < 500


@not_preloaded
def test_a_long_attachment_is_summarised_in_parts(chatbot, terminal, models):
    chatbot.write("long.txt", "\n\n".join(f"Day {n}. " + "It rained. " * 70 for n in range(10)))
    piped = ["/bin/sh", "-c", 'exec "$@" < /dev/null', "sh", *chatbot.command()]
    chatbot.command = lambda *arguments: [*piped, *arguments]
    screen = terminal("basic", "-f", "long.txt")
    assert screen.exit_code() == 0 and re.search(r"in \d+ parts", screen.text), screen.text
    assert re.search(rb"part \d+ of \d+", screen.raw)


def test_the_hub_is_asked_only_for_the_model(chatbot, models, web):
    chatbot("basic", "-m", "local:a/b", "hi", code=1)
    assert [visit.partition("?")[0] for visit in web.visits] == ["/api/models/a/b"]


def test_an_interrupted_download_goes_on_and_is_verified(web, tmp_path, monkeypatch):
    data, starts = bytes(range(256)) * 1000, []
    about = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "0" * 40}

    def serve(http):
        if http.command == "HEAD":
            return http.send(data, headers=about)
        starts.append(start := int(http.headers.get("Range", "bytes=0-")[6:-1]))
        http.start(206 if start else 200, {"Content-Length": len(data) - start})
        http.wfile.write(data[start : start + 40_000])
        http.close_connection = True

    web.routes["/weights"] = serve
    monkeypatch.setattr(hub, "hf_hub_url", lambda *_: f"{web.url}/weights")
    target = tmp_path / "weights"
    with pytest.raises(ChatbotError, match="what arrived is kept"), hub.fetching("a/b", target):
        hub.download("a/b", "weights", target, lambda _: None)
    hub.download("a/b", "weights", target, lambda _: None)
    assert target.read_bytes() == data and starts == list(range(0, len(data), 40_000))
