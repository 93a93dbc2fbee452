"""Real HTTP servers on loopback: a scripted provider, and a small web with a search service."""

import json
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Server:
    def __init__(self):
        outer = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                with suppress(ConnectionError):
                    outer.handle(self)

            do_POST = do_HEAD = do_GET

            def send(self, body, status=200, kind="application/json", headers=()):
                body = json.dumps(body) if isinstance(body, dict | list) else body
                body = body.encode() if isinstance(body, str) else body
                self.start(status, {"Content-Type": kind, "Content-Length": len(body)}, headers)
                if self.command != "HEAD":
                    self.wfile.write(body)

            def stream(self, pieces, kind="text/event-stream"):
                self.start(200, {"Content-Type": kind, "Transfer-Encoding": "chunked"})
                for piece in map(str.encode, pieces):
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                self.wfile.write(b"0\r\n\r\n")

            def start(self, status, headers, more=()):
                self.send_response(status)
                for name, value in {**headers, **dict(more)}.items():
                    self.send_header(name, str(value))
                self.end_headers()

            def log_message(self, *_):
                pass

        class Quiet(ThreadingHTTPServer):
            request_queue_size = 64

            def handle_error(self, *_):
                pass

        self.http = Quiet(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.http.shutdown()
        self.http.server_close()


@dataclass
class Say:
    """One scripted reply. A call is (name, arguments), and may add its id and its index."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = "stop"  # or "length", "content_filter", or None for no signal at all
    chunk: int = 20
    gap: float = 0
    stall: float = 0  # after the text
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: object = None  # of an error, in place of the usual form
    edit: Callable = lambda events: events  # for what only one server does to its stream

    def pieces(self):
        for at in range(0, len(self.text), self.chunk):
            yield self.text[at : at + self.chunk]
            if self.gap:
                time.sleep(self.gap)
        if self.stall:
            time.sleep(self.stall)


def call(name, **arguments):
    return Say(calls=[(name, arguments)])


@dataclass
class Request:
    """What was asked, the same for every protocol: turns of (role, text, ids of calls)."""

    body: dict
    headers: dict
    turns: list
    path: str = ""

    @property
    def last(self):
        return self.turns[-1][1]

    @property
    def text(self):
        return "\n".join(text for _, text, _ in self.turns)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    def texts(self, role):
        return [text for who, text, _ in self.turns if who == role]

    def fault(self):
        """Why a provider would refuse this history."""
        waiting, seen = [], set()
        for number, (role, text, ids) in enumerate(self.turns):
            if role == "system" and number:
                return "a system message that is not first"
            if role == "tool":
                if ids[0] not in waiting:
                    return "a tool result without its call"
                waiting.remove(ids[0])
                continue
            if waiting:
                return "a tool call without its result"
            if not text.strip() and not ids:
                return "an empty message"
            if "" in ids or len(seen | set(ids)) < len(seen) + len(ids):
                return "a tool call's id is empty or repeated"
            waiting, seen = list(ids), seen | set(ids)
        roles = [role for role, _, _ in self.turns if role != "system"]
        if waiting or roles[0] != "user" or roles[-1] == "assistant":
            return "the conversation does not begin with the user, or awaits no answer"
        return None


def _text(content):
    if isinstance(content, list):
        return "".join(block.get("text", "") for block in content)
    return content or ""


def _turns(body):
    turns = [("system", _text(body["system"]), [])] if "system" in body else []
    for item in body.get("messages") or body["input"]:
        blocks = item["content"] if isinstance(item.get("content"), list) else []
        results = [block for block in blocks if block["type"] == "tool_result"]
        turns += [("tool", _text(block["content"]), [block["tool_use_id"]]) for block in results]
        if item.get("type") == "function_call":
            if turns[-1][0] != "assistant":
                turns.append(("assistant", "", []))
            turns[-1][2].append(item["call_id"])
        elif item.get("type") == "function_call_output":
            turns.append(("tool", _text(item["output"]), [item["call_id"]]))
        elif item.get("type") == "reasoning":
            continue
        elif item["role"] == "tool":
            turns.append(("tool", _text(item["content"]), [item["tool_call_id"]]))
        elif _text(item.get("content")) or not results:
            uses = [block for block in blocks if block["type"] == "tool_use"]
            ids = [use["id"] for use in uses or item.get("tool_calls") or []]
            turns.append((item["role"], _text(item.get("content")), ids))
    return turns


def event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


def _chat(say, calls):
    def chunk(delta=None, finish=None, **more):
        choices = [] if more else [{"index": 0, "delta": delta or {}, "finish_reason": finish}]
        head = {"id": "same", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
        return f"data: {json.dumps({**head, 'choices': choices, **more})}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    for piece in say.pieces():
        yield chunk({"content": piece})
    for name, arguments, call_id, index in calls:
        opening = {"name": name, "arguments": arguments[:3]}
        first = {"index": index, "id": call_id, "type": "function", "function": opening}
        yield chunk({"tool_calls": [first]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": arguments[3:]}}]})
    if say.finish:
        yield chunk(finish="tool_calls" if calls and say.finish == "stop" else say.finish)
        yield chunk(usage={"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110})
        yield "data: [DONE]\n\n"


def _responses(say, calls):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "scripted"}
    head |= {"output": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    yield event("response.created", response=head)
    if say.text:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        yield event("response.output_item.added", output_index=0, item=item)
    for piece in say.pieces():
        place = {"output_index": 0, "content_index": 0, "item_id": "msg_1"}
        yield event("response.output_text.delta", delta=piece, **place)
    for at, (name, arguments, call_id, _) in enumerate(calls, 1):
        item = {"type": "function_call", "id": f"fc_{at}", "call_id": call_id, "name": name}
        yield event("response.output_item.added", output_index=at, item=item | {"arguments": ""})
        place = {"output_index": at, "item_id": item["id"]}
        yield event("response.function_call_arguments.delta", delta=arguments, **place)
    if say.finish:
        status = "completed" if say.finish == "stop" else "incomplete"
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        reason = say.finish.replace("length", "max_output_tokens")
        head |= {"incomplete_details": {"reason": reason}} if status == "incomplete" else {}
        yield event(f"response.{status}", response=head | {"status": status, "usage": usage})


def _anthropic(say, calls):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": 100, "output_tokens": 10}
    yield event("message_start", message=head | {"content": [], "usage": usage})
    if say.text:
        yield event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        for piece in say.pieces():
            yield event("content_block_delta", index=0, delta={"type": "text_delta", "text": piece})
        yield event("content_block_stop", index=0)
    for at, (name, arguments, call_id, _) in enumerate(calls, bool(say.text)):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        yield event("content_block_start", index=int(at), content_block=block)
        delta = {"type": "input_json_delta", "partial_json": arguments}
        yield event("content_block_delta", index=int(at), delta=delta)
        yield event("content_block_stop", index=int(at))
    if say.finish:
        usual = "tool_use" if calls else "end_turn"
        reason = {"length": "max_tokens", "content_filter": "refusal"}.get(say.finish, usual)
        yield event("message_delta", delta={"stop_reason": reason}, usage=usage)
        yield event("message_stop")


def _ollama(say, calls):
    def line(done=False, **message):
        message = {"role": "assistant", "content": ""} | message
        end = (
            {"done_reason": say.finish, "prompt_eval_count": 100, "eval_count": 10} if done else {}
        )
        return json.dumps({"model": "scripted", "message": message, "done": done} | end) + "\n"

    for piece in say.pieces():
        yield line(content=piece)
    for name, arguments, _, _ in calls:
        yield line(tool_calls=[{"function": {"name": name, "arguments": json.loads(arguments)}}])
    if say.finish:
        yield line(done=True)


def _whole(path, say, calls):
    """OpenAI's two kinds of reply when nothing is streamed."""
    if path == "/v1/responses":
        output = [
            {"type": "function_call", "id": "fc", "call_id": i, "name": n, "arguments": a}
            for n, a, i, _ in calls
        ]
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        output = output or [{"type": "message", "id": "m", "role": "assistant", "content": content}]
        return {
            "id": uuid.uuid4().hex,
            "object": "response",
            "status": "completed",
            "output": output,
        }
    message = {"role": "assistant", "content": say.text}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


class Provider(Server):
    """Answers from `script`, then by `otherwise`. Refuses an invalid history, as providers do."""

    def __init__(self):
        super().__init__()
        self.script = deque()
        self.otherwise = lambda request: f"You said: {request.last[-200:]}"
        self.requests = []
        self.faults = []
        self.models = [{"id": "scripted"}]
        self.listings = []  # the headers of each request for them

    def says(self, *replies):
        self.script.extend(replies)

    def handle(self, http):
        if http.command == "GET":
            self.listings.append(dict(http.headers))
            tags = {"models": [{"name": model["id"]} for model in self.models]}
            return http.send(tags if http.path == "/api/tags" else {"data": self.models})
        body = json.loads(http.rfile.read(int(http.headers["Content-Length"])))
        path = urlsplit(http.path).path
        if path == "/api/chat":  # Ollama's calls have no ids to check
            turns = [(m["role"], m.get("content", ""), []) for m in body["messages"]]
        request = Request(body, dict(http.headers), turns if path == "/api/chat" else _turns(body))
        request.path = http.path
        self.requests.append(request)
        if path != "/api/chat" and (fault := request.fault()):
            self.faults.append(fault)
            return http.send({"error": {"message": fault}}, 400)
        say = self.script.popleft() if self.script else self.otherwise
        say = say(request) if callable(say) else say
        say = Say(say) if isinstance(say, str) else say
        if say.status != 200:
            error = say.text if path == "/api/chat" else {"message": say.text}
            return http.send(say.body or {"error": error}, say.status, headers=say.headers)
        calls = []
        for at, (name, arguments, *more) in enumerate(say.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            calls.append((name, text, *(more or (f"call_{len(self.requests)}_{at}", at))))
        if not body.get("stream"):
            return http.send(_whole(path, say, calls))
        protocols = {"/v1/responses": _responses, "/v1/messages": _anthropic, "/api/chat": _ollama}
        return http.stream(say.edit(protocols.get(path, _chat)(say, calls)))


class Web(Server):
    """SearXNG's API at /search, over the pages that were added."""

    def __init__(self):
        super().__init__()
        self.pages = {}
        self.routes = {}
        self.visits = []
        self.delay = 0
        self.find = lambda query: list(self.pages)

    def add(self, path, title, text):
        self.pages[path] = title, text
        return self.url + path

    def handle(self, http):
        url = urlsplit(http.path)
        self.visits.append(http.path)
        time.sleep(self.delay)
        if url.path in self.routes:
            return self.routes[url.path](http)
        if url.path == "/search":
            found = [(path, *self.pages[path]) for path in self.find(parse_qs(url.query)["q"][0])]
            rows = [{"url": self.url + p, "title": t, "content": c[:300]} for p, t, c in found]
            return http.send({"results": rows})
        if url.path not in self.pages:
            return http.send("gone", 404)
        title, text = (
            part.replace("&", "&amp;").replace("<", "&lt;") for part in self.pages[url.path]
        )
        page = f"<html><head><title>{title}</title></head><body><nav><a href='/'>Home</a></nav>"
        page += f"<article><h1>{title}</h1><p>{text}</p></article></body></html>"
        return http.send(page, kind="text/html; charset=utf-8")
