"""The three served graphs, under LangGraph's own development server."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.conftest import wait_for
from tests.researcher import Researcher
from tests.servers import call


@pytest.fixture
def client(chatbot):
    if not (command := shutil.which("langgraph", path=str(Path(sys.executable).parent))):
        pytest.skip("needs `uv sync --group server`")
    shutil.copy(Path(__file__).parent.parent / "langgraph.json", chatbot.folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with (chatbot.folder / "server.log").open("w") as log:
        arguments = [command, "dev", "--no-browser", "--no-reload", "--port", str(port)]
        server = subprocess.Popen(
            arguments, cwd=chatbot.folder, env=chatbot.env | quiet, stdout=log, stderr=log
        )

    def is_up():
        assert server.poll() is None
        try:
            return httpx.get(f"http://127.0.0.1:{port}/ok").is_success
        except httpx.TransportError:
            return False

    try:
        wait_for(is_up)
        yield get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None)
    finally:
        server.terminate()
        server.wait()
    assert "Blocking call" not in (chatbot.folder / "server.log").read_text()


def test_each_graph_runs_and_sees_nothing_of_the_host(client, chatbot, provider, web):
    chatbot("facts", "add", "I am the host")
    chatbot("docs", "add", chatbot.write("private.txt", "private bees"))

    def start(graph):
        thread = client.threads.create()["thread_id"]
        return lambda **given: client.runs.wait(thread, graph, **given)

    def says(text):
        return {"messages": [{"role": "user", "content": text}]}

    chat, provider.otherwise = start("chat"), Researcher(web)
    provider.says(
        "Hi.", call("search_web", query="bees"), call("read_page", url=f"{web.url}/hives"), "Many."
    )
    chat(input=says("Hello"))
    assert chat(input=says("Bees?"))["messages"][-1]["content"] == "Many."
    request = provider.requests[-1]
    assert request.texts("user") == ["Hello", "Bees?"] and "50,000" in request.last
    assert "the host" not in request.text
    assert sorted(request.tools) == ["calculate", "end_conversation", "read_page", "search_web"]

    support = start("support")
    provider.says(call("issue_refund", order_id="ORD-1002", amount=5), "Paid.")
    [pause] = support(input=says("refund"))["__interrupt__"]
    assert pause["value"]["details"] == {"order_id": "ORD-1002", "amount": "Rs 5"}
    support(command={"resume": {pause["id"]: {"approved": True}}})
    assert "has been paid" in provider.requests[-1].last

    provider.says(call("issue_refund", order_id="ORD-1001", amount=5), "Paid.")
    [pause] = support(input=says("and the other"))["__interrupt__"]
    chatbot("support", "--orders", chatbot.write("o.csv", "id,status,total\nORD-1001,delivered,$9"))
    for answer in {"approved": True}, {pause["id"]: {"approved": True}}, {"approved": True}:
        [again] = support(command={"resume": answer})["__interrupt__"]
        assert again["value"]["details"] == {"order_id": "ORD-1001", "amount": "$ 5"}
    support(command={"resume": {again["id"]: {"approved": True}}})
    assert "$ 5 on order ORD-1001 was approved" in provider.requests[-1].last

    research = start("research")
    paused = research(
        input={"topic": "bees", "review_mode": "review_before_writing", "library": True}
    )
    assert paused["__interrupt__"] and len(paused["sources"]) == 3
    done = research(command={"resume": {"approved": True}})
    assert done["current_phase"] == "complete" and "waggle dance" in done["article"]
