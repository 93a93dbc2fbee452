"""The product as its users meet it: a process, a pseudo-terminal, and servers on loopback."""

import gc
import io
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from pathlib import Path
from unittest.mock import patch

import platformdirs
import pytest
from hypothesis import settings

from chatbot.background import start_collecting
from chatbot.cli.warm import READ_AT_START
from chatbot.models.choice import choose
from chatbot.models.embedded import resident
from chatbot.models.services import PROVIDERS
from chatbot.settings import Settings
from tests.servers import Provider, Web

sys.dont_write_bytecode = False  # or each worker would compile every library
settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = "sk-test-0123456789abcdef"
# No key or address of the developer's reaches a test.
OURS = ("CHATBOT_", "OPENAI_", "ANTHROPIC_", "OLLAMA_", "SEARXNG_", "TAVILY_", "LANG", "NO_COLOR")
OURS += tuple(f"{name.upper()}_" for name in PROVIDERS)


linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
not_preloaded = pytest.mark.parametrize("preloaded", [False])  # see the fixture of that name


def pytest_configure(config):
    """All workers share one process for warm starts, which leaves when this folder is gone."""
    if not hasattr(config, "workerinput"):
        sockets = tempfile.TemporaryDirectory()
        config.add_cleanup(sockets.cleanup)
        os.environ["XDG_RUNTIME_DIR"] = sockets.name
        os.environ["OMP_NUM_THREADS"] = "1"  # the workers fill the cores already


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """As in the product, the collector is kept from scanning the libraries again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        start_collecting()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Chatbot:
    """Runs the command with its own home, against the scripted provider and web."""

    def __init__(self, folder, provider, web):
        self.folder, self.home = Path(folder), Path(folder) / "home"
        self.database = self.home / "chatbot.db"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(OURS)} | {
            "CHATBOT_HOME": str(self.home),
            "CHATBOT_MODEL": "openai:scripted",
            "CHATBOT_ALLOW_HOSTS": web.url.removeprefix("http://"),
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{provider.url}/v1",
            "ANTHROPIC_BASE_URL": provider.url,
            "OLLAMA_HOST": provider.url,
            "LMSTUDIO_BASE_URL": f"{provider.url}/v1",
            "SEARXNG_URL": web.url,
            "CHATBOT_WARM": os.environ.get("CHATBOT_WARM", "1"),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }

    def command(self, *arguments):
        return [sys.executable, "-m", "chatbot", *map(str, arguments)]

    def start(self, *arguments, limits=None, **env):
        """`limits` are the system's, such as {"AS": bytes of memory}."""

        def restrict():
            import resource

            for name, most in limits.items():
                resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))

        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        if limits or any(name.startswith(READ_AT_START) for name in env):
            env["CHATBOT_WARM"] = "0"  # it would leave a waiting process that no other test uses
        env = {name: value for name, value in (self.env | env).items() if value is not None}
        return subprocess.Popen(
            self.command(*arguments),
            cwd=self.folder,
            env=env,
            preexec_fn=limits and restrict,
            **pipes,
        )

    def __call__(self, *arguments, stdin="", code=0, **env):
        process = self.start(*arguments, **env)
        out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin)
        out, err = (text.decode(errors="replace").replace("\r\n", "\n") for text in (out, err))
        assert "Traceback" not in err, err
        assert code is None or process.returncode == code, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, **more):
        return json.loads(self(*arguments, "--json", **more).stdout)

    def transcript(self, name):
        messages = self.json("threads", "export", name)["messages"]
        return [(message["role"], message["content"]) for message in messages]

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())


def cache_settings(root):
    """Moves the product's cache folder to `root`/chatbot, on each system."""
    return dict.fromkeys(("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(root))


def stop_models(cache):
    for folder in cache.glob("running/*"):
        resident.stop(folder)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Each worker has its own cache folder, and so its own model process, which its tests share.

    Only downloads outlive a run, until the converter changes. They are kept apart from the
    developer's own models. The workers of one run also share what a model has read of the tools.
    """
    converter = zlib.crc32(Path(resident.__file__).with_name("convert.py").read_bytes())
    downloads = platformdirs.user_cache_path("chatbot-tests", False, f"{converter:x}")
    root = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as changes:
        for name, value in cache_settings(root).items():
            changes.setenv(name, value)
        folder = platformdirs.user_cache_path("chatbot", appauthor=False)
        assert folder.is_relative_to(root)
        folder.mkdir(parents=True)
        for kind in ("models", "embeddings"):
            (downloads / kind).mkdir(parents=True, exist_ok=True)
            (folder / kind).symlink_to(downloads / kind, target_is_directory=True)
        routing = Path(os.environ["XDG_RUNTIME_DIR"], "routing")
        routing.mkdir(exist_ok=True)
        (folder / "routing").symlink_to(routing, target_is_directory=True)
        yield folder
    stop_models(folder)


@pytest.fixture(scope="session")
def tiny(cache):
    """The file of the TINY model."""
    from chatbot.models.embedded.files import fetch

    choice = choose(Settings(), TINY)
    fetch(choice.model, file := choice.model_file(Settings()), lambda _: None)
    return file


@pytest.fixture
def provider():
    yield (server := Provider())
    server.close()
    assert not server.faults


@pytest.fixture
def web():
    yield (server := Web())
    server.close()


@pytest.fixture
def chatbot(tmp_path, provider, web):
    return Chatbot(tmp_path, provider, web)


@pytest.fixture
def here(chatbot, monkeypatch):
    """The command's folder and settings, for the test's own process."""
    monkeypatch.chdir(chatbot.folder)
    with patch.dict(os.environ, chatbot.env, clear=True):
        yield


@pytest.fixture
def run_script(here, monkeypatch, capsys):
    """Runs a file as Python would, but without a new process. Returns what it printed."""

    def run(path, typed="", *arguments):
        monkeypatch.setattr(sys, "argv", [str(path), *arguments])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            runpy.run_path(str(path), run_name="__main__")
        printed = capsys.readouterr()
        assert not printed.err
        return printed.out

    return run


@pytest.fixture
def preloaded():
    """Whether a terminal's command is spared its imports: see `tests/preloaded.py`."""
    return sys.platform == "linux" and os.environ.get("CHATBOT_WARM") != "0"


@pytest.fixture
def terminal(chatbot, preloaded):
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    from tests.pty import Terminal

    opened = []

    def start(*arguments, size=(80, 24), **env):
        command = chatbot.command(*arguments)
        opened.append(Terminal(command, chatbot.env | env, chatbot.folder, size, preloaded))
        return opened[-1]

    yield start
    for one in opened:
        one.child.close(force=True)


@pytest.fixture(params=["chat", "responses", "anthropic"])
def protocol(request, chatbot):
    if request.param == "anthropic":
        chatbot.env["CHATBOT_MODEL"] = "anthropic:scripted"
    else:
        chatbot.env["CHATBOT_OPENAI_API"] = request.param
    return request.param
