"""A server on loopback that notes what it is sent, and answers as it is told to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from jazz_workers.testing import wait_until


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver:
    """`answer` gets each request and may block. It returns a status, or a status and headers."""

    def __init__(self, body=b""):
        self.requests = []
        self.answer = lambda request: 200
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = Received(
                    self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"] or 0))
                )
                receiver.requests.append(request)
                answer = receiver.answer(request)
                status, headers = answer if isinstance(answer, tuple) else (answer, {})
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A worker may have been killed while it waited.
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self._server.shutdown()
        self._server.server_close()

    def await_requests(self, count):
        return wait_until(lambda: self.requests[count - 1 :] and list(self.requests), f"{count} requests")
