"""A stand-in for the Hugging Face hub on loopback, which can drop or damage what it sends."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.bytes_left = float("inf")
        """Once so many have been sent, every reply is cut off."""
        self.damaging = False
        self.honours_ranges = True
        self.sent = 0
        self.requests = []


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path))
        stored = self.path.startswith("/storage/")
        name = unquote(self.path.split("/", 2 if stored else 6)[-1])
        if (content := hub.files.get(name)) is None:
            return self._head(404, {"X-Error-Code": "EntryNotFound", "Content-Length": 0})
        if name.endswith(".tar") and not stored:
            # Large files are a redirect to storage, with their size and SHA-256 in its headers.
            linked = {
                "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
            }
            elsewhere = f"http://localhost:{hub.server_port}/storage/{name}"
            return self._head(302, linked | {"Location": elsewhere, "Content-Length": 0})
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.honours_ranges else 0
        blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
        self._head(206 if start else 200, {"ETag": f'"{blob}"', "Content-Length": len(content) - start})
        if self.command == "GET":
            body = (content.swapcase() if hub.damaging else content)[start:]
            body = body[: min(len(body), hub.bytes_left)]
            hub.bytes_left -= len(body)
            hub.sent += len(body)
            self.wfile.write(body)
        return None

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


@contextmanager
def serving_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        yield hub
        hub.shutdown()
