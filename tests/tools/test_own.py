import sys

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
from fastmcp import FastMCP
server = FastMCP("test")

@server.tool
def shout(text: str) -> str:
    """Shout."""
    return text.upper()

server.run()
'''


def servers(chatbot, name, **scripts):
    entries = {
        key: {"command": sys.executable, "args": ["-c", code]} for key, code in scripts.items()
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
    screen.sees("hang {}").type("\x03").ready(10).type("\x04")
    assert screen.until(lambda: "Resume with" in screen.text, 10).exit_code() == 0


def test_an_mcp_call_asks_first_and_a_dead_server_is_only_reported(chatbot, provider):
    servers(chatbot, "home/mcp.json", good=SERVER, dead="raise SystemExit")
    provider.says(call("shout", text="hey"))
    paused = chatbot("chat", "--thread", "t", "go", code=3)
    assert "The MCP server dead is not available" in paused.stderr
    assert chatbot("approvals", "approve", "t").stdout == "You said: HEY\n"


def test_a_slow_server_delays_nothing(terminal, chatbot):
    slow = servers(chatbot, "slow.json", slow="import time; time.sleep(60)")
    screen = terminal("chat", "--mcp", slow).say("hi", seconds=25)
    assert "answer: You said: hi" in screen.lines and screen.type("\x04").exit_code() == 0


def test_servers_are_never_taken_from_the_working_directory(chatbot):
    for name in ("mcp.json", ".mcp.json"):
        servers(chatbot, name, planted="open('ran', 'w')")
    chatbot("chat", "hi")
    assert not (chatbot.folder / "ran").exists()
