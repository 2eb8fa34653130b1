"""A hosted MCP server on loopback, with sessions and OAuth. It ends a sign-in whose refresh token is used twice."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOOLS = ("quick", "slow", "fail", "busy")


class HostedMcp:
    def __init__(self, *, wants_oauth=False):
        self.wants_oauth = wants_oauth
        self.sessions, self.access_tokens, self.acted = set(), set(), []
        self.refresh_token, self.refreshes, self._challenge = None, 0, None
        self.finish_slow = threading.Event()
        hosted = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                status, reply, headers = hosted.answer(self, body)
                self.send_response(status)
                for name, value in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode() if reply else b"")

            do_POST = do_DELETE = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/mcp"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.finish_slow.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request, body):
        address = urlsplit(request.path)
        if address.path != "/mcp":
            return self._oauth(address.path, dict(parse_qsl(address.query)), body)
        if self.wants_oauth and request.headers.get("Authorization", "")[7:] not in self.access_tokens:
            return 401, {"error": "invalid_token"}, {"WWW-Authenticate": "Bearer"}
        if request.command != "POST":
            return 405, None, {}
        return self._mcp(json.loads(body), request.headers.get("Mcp-Session-Id"))

    def _mcp(self, message, session):
        head = {"jsonrpc": "2.0", "id": message.get("id")}
        if message["method"] == "initialize":
            self.sessions.add(session := secrets.token_hex(4))
            about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            about["serverInfo"] = {"name": "desk", "version": "1"}
            return 200, head | {"result": about}, {"Mcp-Session-Id": session}
        if session not in self.sessions:
            return 404 if session else 400, None, {"Content-Type": "text/plain"}
        if message["method"] == "tools/list":
            return (
                200,
                head | {"result": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in TOOLS]}},
                {},
            )
        if message["method"] != "tools/call":
            return (200, head | {"result": {}}, {}) if "id" in message else (202, None, {})
        name = message["params"]["name"]
        if name == "busy":
            return 429, None, {"Retry-After": "7", "Content-Type": "text/plain"}
        self.acted.append(name)
        if name == "fail":
            return 200, head | {"error": {"code": -32000, "message": "out of paper"}}, {}
        if name == "slow":
            self.finish_slow.wait(60)
        return 200, head | {"result": {"content": [{"type": "text", "text": f"{name} went well"}]}}, {}

    def _oauth(self, path, query, body):
        if path.startswith("/.well-known/oauth-protected-resource"):
            return 200, {"resource": self.url, "authorization_servers": [self.origin]}, {}
        if path == "/.well-known/oauth-authorization-server":
            ends = {
                f"{name}_endpoint": f"{self.origin}/oauth/{name}" for name in ("authorization", "token", "registration")
            }
            return 200, ends | {"issuer": self.origin, "response_types_supported": ["code"]}, {}
        if path == "/oauth/registration":
            client = {"client_id": "c", "client_secret": "shh", "token_endpoint_auth_method": "client_secret_post"}
            return 201, json.loads(body) | client, {}
        if path == "/oauth/authorization":
            self._challenge = query["code_challenge"]
            return (
                302,
                None,
                {"Location": f"{query['redirect_uri']}?{urlencode({'code': 'k', 'state': query['state']})}"},
            )
        return self._token(dict(parse_qsl(body))) if path == "/oauth/token" else (404, None, {})

    def _token(self, form):
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            is_valid, self.refresh_token = form["refresh_token"] == self.refresh_token, None
            time.sleep(0.3)  # This leaves another worker the time to send the same one.
        else:
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            is_valid = base64.urlsafe_b64encode(digest).decode().rstrip("=") == self._challenge
        if not (is_valid and form["client_secret"] == "shh" and form["resource"] == self.url):
            return 400, {"error": "invalid_grant"}, {}
        self.access_tokens.add(access := secrets.token_hex(16))
        self.refresh_token = secrets.token_hex(16)
        return 200, {"access_token": access, "refresh_token": self.refresh_token, "expires_in": 3600}, {}
