"""A provider on loopback that keeps its own bill.

    with BillingServer(lambda request: Reply("hello")) as server:
        ...  # --api-base server.url, with --backbone openai/anything, deepseek-v4.1-flash or gpt-6-luna
        assert server.billed() == ledger_total

It speaks chat completions, Responses, Anthropic's messages and embeddings, streamed when it is asked to. It
runs on threads, so it serves a subprocess as well as the test's own event loop.
A token is four bytes of JSON, so that no estimate matches the bill by accident.
"""

import contextlib
import hashlib
import json
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import wire_formats

REFUSALS = {
    "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached for requests per min."),
    "quota": (429, "insufficient_quota", "You exceeded your current quota."),
    "server_error": (500, "server_error", "The server had an error."),
    "bad_key": (401, "invalid_api_key", "Incorrect API key provided: {key}."),
    "overflow": (400, "context_length_exceeded", "This model's maximum context length is exceeded."),
    "no_tools": (400, None, "This model does not support tools."),
    "no_model": (404, "model_not_found", "The model does not exist."),
    "policy": (400, "content_policy_violation", "Your request was turned down by the content policy."),
    "bad_request": (400, None, "Unknown field."),
}
LOST = ("hang", "drop", "half")


@dataclass
class Reply:
    """`fault` is a key of REFUSALS, which costs nothing, or one that is billed: `hang` (until the server
    closes), `drop` (no reply), `half` (half a reply) or `no_usage`. Unset token counts come from sizes."""

    content: str | None = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments, as a dict or as raw text."""
    reasoning: str | None = None
    finish_reason: str | None = None
    fault: str | None = None
    retry_after: object = None
    delay_s: float = 0
    gap_s: float = 0
    """Between the events of a stream."""
    second_half: threading.Event | None = None
    """The reply stops halfway until this is set."""
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    cache_written: int = 0
    reasoning_tokens: int | None = None

    @classmethod
    def of(cls, message, finish_reason=None, **fields):
        """From a chat message, such as the simulated backbone's."""
        calls = [(c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or []]
        return cls(message.get("content"), calls, message.get("reasoning_content"), finish_reason, **fields)


@dataclass
class Raw:
    """Exactly this, and no charge."""

    status: int
    body: object
    headers: dict = field(default_factory=dict)
    gap_s: float = 0
    second_half: threading.Event | None = None


def event_stream(*events):
    """Each event is JSON, or a line to send as it is."""
    lines = (event if isinstance(event, str) else _event(event) for event in events)
    return Raw(
        200,
        "".join(f"{line}\n\n" for line in lines).encode(errors="backslashreplace"),
        {"Content-Type": "text/event-stream"},
    )


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}"


@dataclass
class Received:
    """One request and what it was charged. `messages` and `tools` have the chat shape on every route."""

    path: str
    headers: dict
    body: dict
    fault: str | None = None
    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0
    reasoning: int = 0

    @property
    def route(self):
        last = self.path.partition("?")[0].rpartition("/")[2]
        return last if last in ("responses", "messages", "embeddings") else "chat"

    @property
    def messages(self):
        return wire_formats.messages_of(self.route, self.body)

    @property
    def tools(self):
        return wire_formats.tools_of(self.body)

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tokens(self):
        return self.input + self.output


class BillingServer:
    def __init__(self, answer=lambda request: Reply("Done.")):
        """`answer(Received) -> Reply | Raw` runs on the request's thread, for embeddings too."""
        self.answer = answer
        self.requests = []
        self._queued = deque()
        self._closing = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def queue(self, *replies):
        """These answer the next requests, ahead of the callback."""
        self._queued.extend(replies)

    def billed(self, where=lambda request: True):
        return sum(request.tokens for request in list(self.requests) if where(request))

    def reported(self):
        """The part of the bill that was sent whole, with its usage."""
        return self.billed(lambda request: request.fault is None)

    def reshape(self, request, body):
        """A subclass changes a reply's JSON into its provider's dialect."""

    def _respond(self, request):
        try:
            reply = self._queued.popleft()
        except IndexError:
            reply = self.answer(request)
        raw = reply if isinstance(reply, Raw) else _charged(request, reply, self.reshape)
        self.requests.append(request)
        if isinstance(reply, Reply):
            raw.gap_s, raw.second_half = reply.gap_s, reply.second_half
            self._closing.wait(None if reply.fault == "hang" else reply.delay_s)
        return raw


def _charged(request, reply, reshape):
    request.fault = reply.fault
    if reply.fault in REFUSALS:
        status, code, message = REFUSALS[reply.fault]
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        headers = {} if reply.retry_after is None else {"Retry-After": str(reply.retry_after)}
        return Raw(status, {"error": {"message": message.format(key=key), "code": code}}, headers)
    assert reply.fault in (None, "no_usage", *LOST), reply.fault
    sent = [request.body.get(part) for part in ("instructions", "messages", "input", "tools")]
    sent += [request.body["system"]] if "system" in request.body else []
    request.input = _given(reply.input, len(json.dumps(sent)) // 4)
    if request.route != "embeddings":
        request.reasoning = _given(reply.reasoning_tokens, len(reply.reasoning or "") // 4)
        request.output = _given(
            reply.output, len(json.dumps([reply.content, reply.calls])) // 4 + request.reasoning
        )
        request.cached = _given(reply.cached, request.input // 3)
        request.cache_written = reply.cache_written
    # Ids follow from the request, so that a repeated run sends the same bytes and gets the same bill.
    body = wire_formats.body_of(request, reply, hashlib.sha256(request.text.encode()).hexdigest()[:12])
    reshape(request, body)
    if reply.fault == "no_usage":
        del body["usage"]
    if request.body.get("stream"):
        return event_stream(*wire_formats.events_of(request, body))
    return Raw(200, body)


def _given(value, default):
    return default if value is None else value


def _first_half(data):
    """A stream breaks before its finish reason, however long its last events are."""
    ending = re.search(rb'"finish_reason": "|event: message_delta|event: response.completed', data)
    return data[: min(len(data) // 2, ending.start() if ending else len(data))]


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):  # The client was killed.
            super().handle()

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        if len(sent := self.rfile.read(size)) < size:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, json.loads(sent or "{}"))
        raw = self.server.owner._respond(request)
        self.close_connection = request.fault in LOST
        if request.fault in ("hang", "drop"):
            return
        data = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **raw.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        while raw.gap_s and (end := data.find(b"\n\n") + 2) > 1:
            self.wfile.write(data[:end])
            data = data[end:]
            time.sleep(raw.gap_s)
        if raw.second_half:
            self.wfile.write(sent := _first_half(data))
            raw.second_half.wait(120)
            data = data[len(sent) :]
        self.wfile.write(_first_half(data) if request.fault == "half" else data)

    do_GET = do_POST
