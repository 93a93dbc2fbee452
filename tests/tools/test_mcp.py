"""Other programs' files of MCP servers, and servers over HTTP."""

import json
import socket
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from mcp.server.auth.settings import ClientRegistrationOptions

from chatbot.assistant.mcp_files import read_servers
from chatbot.errors import ChatbotError
from chatbot.settings import Settings
from tests.conftest import wait_for
from tests.proxies import SocksProxy
from tests.servers import call

VS_CODE = """{
  // a comment, with "quotes"
  "inputs": [{"id": "api-key", "password": true}, {"id": "zone", "default": "eu"},],
  "servers": {
    "files": {
      "type": "stdio", /* another */
      "command": "~/bin/serve",
      "args": ["--root=~/notes", "${workspaceFolder}${/}a", "${userHome}", "http://a.test/,]~",],
      "envFile": "${workspaceFolder}/.env",
      "env": {"A": "${env:MINE}", "B": "${input:api-key} ${input:zone}", "C": null},
    },
    "line": {"command": "npx -y 'a server'"},
    "boxed": {"command": "x", "sandboxEnabled": true},
    "known": {"url": "http://a.test", "oauth": {"clientId": "me"}},
    "unset": {"type": "http", "url": "http://a.test/${env:NOT_SET}"},
  },
}"""


def test_an_editors_file_works_as_it_is(chatbot, monkeypatch):
    for name, value in {"MINE": "1", "API_KEY": "2", "CHATBOT_HOME": str(chatbot.home)}.items():
        monkeypatch.setenv(name, value)
    project, home = chatbot.write("project/.env", "A=file\nD=file").parent, Path.home()
    entries = read_servers(chatbot.write("project/.vscode/mcp.json", VS_CODE))
    assert entries["files"].resolve(Settings()) == {
        "type": "stdio",
        "command": f"{home}/bin/serve",
        "args": [f"--root={home}/notes", str(project / "a"), str(home), "http://a.test/,]~"],
        "envFile": f"{project}/.env",
        "env": {"A": "1", "B": "2 eu", "D": "file"},
        "cwd": str(project),
    }
    assert entries["line"].resolve(Settings())["args"][0] == "-y"
    assert entries["known"].resolve(Settings())["auth"] == {"CLIENT_ID": "me"}
    with pytest.raises(ChatbotError, match="sandbox"):
        entries["boxed"].resolve(Settings())
    with pytest.raises(ChatbotError, match="NOT_SET is not set"):
        entries["unset"].resolve(Settings())
    for text, cause in (("{}", "neither `mcpServers`"), ("/*\n*/ {\n]", "line 3")):
        with pytest.raises(ChatbotError, match=cause):
            read_servers(chatbot.write("bad.json", text))


@pytest.fixture
def serve():
    running = []

    def start(oauth=False):
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        open_to_all = ClientRegistrationOptions(enabled=True, valid_scopes=["read", "admin"])
        auth = InMemoryOAuthProvider(base_url=url, client_registration_options=open_to_all)
        instructions = "Shout only on Fridays. " + "Really. " * 1000
        wiki = FastMCP("wiki", instructions=instructions, auth=auth if oauth else None)
        wiki.tool(lambda text: text.upper(), name="shout")
        wiki.tool(lambda text: text.lower(), name="whisper")
        server = uvicorn.Server(uvicorn.Config(wiki.http_app(), log_config=None, ws="none"))
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        wait_for(lambda: server.started)
        running.append(server)
        return SimpleNamespace(url=url, auth=auth)

    yield start
    for server in running:
        server.should_exit = True


def test_a_server_behind_a_proxy_and_its_instructions(chatbot, provider, serve):
    server = serve()
    wiki = {"type": "http", "url": "http://wiki.test/mcp", "headers": {"Host": server.url[7:]}}
    chatbot.write("home/mcp.json", {"servers": {"wiki": wiki, "off": {"disabled": True}}})
    provider.says(call("shout", text="hey"))
    with SocksProxy(server) as proxy:
        result = chatbot("chat", "-y", "go", ALL_PROXY=proxy.url)
    assert result.stdout == "You said: HEY\n" and "not available" not in result.stderr
    sent = json.dumps(provider.requests[0].body)
    assert sent.count("wiki, not the user, says this about all its tools: Shout only on") == 1
    assert sent.count("Really") < 300


def test_a_faulty_entry_and_a_refused_token_are_named(chatbot, serve):
    wrong = {"url": f"{serve(oauth=True).url}/mcp", "headers": {"Authorization": "Bearer old"}}
    chatbot.write("home/mcp.json", {"mcpServers": {"wiki": wrong, "odd": {"command": ["x"]}}})
    errors = chatbot("chat", "go").stderr
    assert "a valid token in `headers`" in errors and "wrong at $.command" in errors


def test_a_login_needs_a_person_once_and_is_kept_and_renewed(chatbot, terminal, provider, serve):
    server = serve(oauth=True)
    wiki = {"url": f"{server.url}/mcp", "auth": {"scopes": ["read"]}}
    chatbot.write("home/mcp.json", {"mcpServers": {"wiki": wiki}})
    assert "wiki is not available: it wants a login" in chatbot("chat", "go").stderr

    visit = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
    browser = f"{sys.executable} {chatbot.write('browser.py', visit)} %s"
    provider.says(call("shout", text="first"))
    screen = terminal("chat", "-y", "go", BROWSER=browser, size=(600, 24))
    assert screen.exit_code() == 0 and "You said: FIRST" in screen.text, screen.text
    assert f"Log in to the MCP server wiki in your browser: {server.url}/authorize" in screen.text

    [token] = server.auth.access_tokens
    assert server.auth.access_tokens[token].scopes == ["read"]
    [kept] = [
        f for f in chatbot.home.rglob("*") if f.is_file() and token.encode() in f.read_bytes()
    ]
    assert kept.stat().st_mode & 0o077 == 0
    [expiry] = [file for file in kept.parent.iterdir() if b'"expires_at"' in file.read_bytes()]
    expiry.write_text('{"expires_at": 1}')
    provider.says(call("shout", text="again"))
    moved = chatbot.home.rename(chatbot.folder / "moved")
    assert chatbot("chat", "-y", "go", CHATBOT_HOME=str(moved)).stdout == "You said: AGAIN\n"
    assert token not in server.auth.access_tokens
