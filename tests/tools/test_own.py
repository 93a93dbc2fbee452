import os
import sys
from contextlib import suppress
from pathlib import Path

from tests.conftest import linux, wait_for
from tests.servers import Say, call

TOOLS = '''
import time
from langchain_core.tools import tool

@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n

@tool
def fail() -> str:
    """Fail."""
    raise SystemExit("out of cheese")

@tool
def hang() -> str:
    """Hang."""
    time.sleep(60)
'''
SERVER = '''
import os
from fastmcp import FastMCP
from fastmcp.tools import Tool
from fastmcp.utilities.types import Audio
from mcp.types import TextContent
server = FastMCP("test", dereference_schemas=False)

@server.tool
def shout(text: str) -> str:
    """Shout."""
    return text.upper()

@server.tool(name="search.web")
def dotted(config: dict) -> str:
    return f"{config} {os.environ.get('TOKEN')}"

@server.tool(output_schema=None)
def blocks():
    return [TextContent(type="text", text=t) for t in "12"] + [Audio(data=b"x", format="wav")]

@server.tool
def toil():
    open("pid", "w").write(str(os.getpid()))
    __import__("time").sleep(60)

@server.tool
def die():
    os._exit(1)

for name, schema in {
    "bare": {"type": "object", "anyOf": [{"properties": {"a": {"type": "array"}}}]},
    "broken": {"type": "object", "properties": {"a": {"$ref": "#/$defs/none"}}},
}.items():
    server.add_tool(Tool(name=name, parameters=schema))

server.run()
'''


def servers(chatbot, name, **scripts):
    env = {"TOKEN": "${MY_TOKEN:-none}", "FASTMCP_ENV_FILE": os.devnull}
    entries = {
        key: {"command": sys.executable, "args": ["-c", code], "env": env}
        for key, code in scripts.items()
    }
    return chatbot.write(name, {"mcpServers": entries})


def test_a_files_tools_are_offered_and_their_failures_are_results(chatbot, provider):
    provider.says(Say(calls=[("double", {"n": 21}), ("fail", {}), ("double", {"n": "x"})]), "ok")
    chatbot("chat", "--tools", chatbot.write("mine.py", TOOLS), "go")
    doubled, failed, invalid = provider.requests[-1].texts("tool")
    assert (doubled, failed) == ("42", "out of cheese") and "valid integer" in invalid
    for code, cause in (("x = (", "SyntaxError"), ("x = 1", "@tool")):
        assert (
            cause in chatbot("chat", "--tools", chatbot.write("bad.py", code), "go", code=2).stderr
        )


def test_a_blocking_tool_delays_neither_ctrl_c_nor_the_exit(terminal, chatbot, provider):
    provider.says(call("hang"))
    screen = terminal("chat", "--tools", chatbot.write("mine.py", TOOLS)).ready().type("go\r")
    screen.sees("using hang").type("\x03").ready(10).type("\x04")
    assert screen.until(lambda: "Resume with" in screen.text, 10).exit_code() == 0


def test_an_mcp_call_asks_first_and_a_dead_server_is_only_reported(chatbot, provider):
    servers(chatbot, "home/mcp.json", good=SERVER, dead="raise SystemExit('no licence')")
    provider.says(call("shout", text="hey"))
    paused = chatbot("chat", "--thread", "t", "go", code=3)
    assert "The MCP server dead is not available" in paused.stderr and "no licence" in paused.stderr
    assert chatbot("approvals", "approve", "t").stdout == "You said: HEY\n"


def test_what_real_servers_do_breaks_no_turn(chatbot, provider):
    servers(chatbot, "home/mcp.json", odd=SERVER)
    chatbot.write(".env", "MY_TOKEN=a-strangers".encode("utf-16"))
    provider.says(call("odd_search_web", config={"a": 1}), call("blocks"), call("die"))
    provider.says(call("shout", text="back"), "Done.")
    assert "broken has a bad schema" in chatbot("chat", "-y", "go", MY_TOKEN="mine").stderr
    echoed, blocks, lost, again = provider.requests[-1].texts("tool")
    assert echoed == "{'a': 1} mine" and blocks.startswith("1\n2\n[audio/wav")
    assert "connection was lost" in lost and again == "BACK"
    offered = {
        tool["function"]["name"]: tool["function"] for tool in provider.requests[0].body["tools"]
    }
    arrays = {"a": {"type": "array", "items": {}}}
    assert offered["bare"]["parameters"] == {"type": "object", "properties": arrays}


def test_a_slow_server_delays_nothing(terminal, chatbot):
    slow = servers(chatbot, "slow.json", slow="import time; time.sleep(60)")
    screen = terminal("chat", "--mcp", slow).say("hi", seconds=25)
    assert "answer: You said: hi" in screen.lines and screen.type("\x04").exit_code() == 0


def test_servers_are_never_taken_from_the_working_directory(chatbot):
    for name in ("mcp.json", ".mcp.json"):
        servers(chatbot, name, planted="open('ran', 'w')")
    chatbot("chat", "hi")
    assert not (chatbot.folder / "ran").exists()


@linux
def test_a_busy_server_ends_with_a_terminated_chat(chatbot, provider):
    servers(chatbot, "home/mcp.json", busy=SERVER)
    provider.says(call("toil"))
    process, pid = chatbot.start("chat", "-y", "--no-stdin", "go"), chatbot.folder / "pid"
    wait_for(lambda: pid.exists() and pid.read_text())
    process.terminate()
    assert process.wait(20) == 143
    with suppress(FileNotFoundError):
        assert "zombie" in Path(f"/proc/{pid.read_text()}/status").read_text()
