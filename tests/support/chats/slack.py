"""A loopback Slack, with its Web API, Socket Mode and Events API."""

import contextlib
import hashlib
import hmac
import json
import re
import time
from urllib.parse import urlencode

import aiohttp
from aiohttp import WSMsgType, web
from slack_sdk.models.blocks import Block

from jazz_workers.testing import wait_until

from support.chats.service import Refusal, Service, Shown, may_notify, require


def check_against_sdk(block):
    """The SDK has types for blocks, though not for events."""
    parsed = Block.parse(block)
    assert parsed and parsed.to_dict().keys() == block.keys()


class Slack(Service):
    BOT_TOKEN = "xoxb-0123456789"
    APP_TOKEN = "xapp-0123456789"
    SECRET = "signing-secret-0123"

    NAMES = {"U1001": "Ann", "U1002": "Bob", "U1003": "Eve", "UBOT": "Jazz"}  # noqa: RUF012

    def __init__(self):
        self.said = []  # the messages of people and of other apps
        self.groups = {}  # the id of a user group → its members
        self.details = {}  # the id of a file → what `files.info` says of it
        self.sockets = []
        self.most_sockets = 0  # that were open at once
        self.deaf = set()  # the ids of the sockets that answer no ping
        self.tickets = set()  # each opens one socket
        self.acks = set()
        self.whispers = []  # the texts of ephemeral messages
        self.staged = {}  # uploads that are not complete
        self.scopes = ""
        self.port = None  # of the bridge, if it takes events over HTTP
        super().__init__()

    def stamp(self):
        return f"{int(time.time())}.{next(self.ids):06}"

    def event(self, user, text, channel, kind="message", **fields):
        event = {"type": kind, "user": user, "text": text, "channel": channel, "ts": self.stamp(), **fields}
        if kind == "message":
            event["channel_type"] = {"D": "im", "G": "mpim"}.get(channel[0], "channel")
        if thread := event.get("thread_ts"):
            parent = next((said["user"] for said in self.said if said["ts"] == thread), None)
            event["parent_user_id"] = "UBOT" if thread in self.messages else parent
        for holder in (event, *event.get("attachments", ())):
            for block in holder.get("blocks", ()):
                check_against_sdk(block)
        self.said.append(event)
        return event

    def file(self, content, name, **fields):
        """Return a file that a bridge can download, as an event has it."""
        id_ = f"F{next(self.ids)}"
        self.files[id_] = content
        url = f"{self.url}/files/{id_}"
        self.details[id_] = {"id": id_, "name": name, "size": len(content), "url_private_download": url, **fields}
        return self.details[id_]

    def edit(self, event, text):
        message = event | {"text": text, "edited": {"user": event["user"], "ts": self.stamp()}}
        changed = {"type": "message", "subtype": "message_changed", "channel": event["channel"], "ts": self.stamp()}
        self.deliver(changed | {"message": message, "previous_message": event})

    def write(self, *args, **fields):
        event = self.event(*args, **fields)
        self.deliver(event)
        return event

    def deliver(self, event, **how):
        return self.post(
            {"type": "event_callback", "team_id": "T1", "event_id": f"Ev{next(self.ids)}", "event": event}, **how
        )

    def press(self, user, shown, label):
        """Press a button, and return what only that user is then shown."""
        before = len(self.whispers)
        action = {"type": "button", "action_id": shown.buttons[label], "block_id": "b"}
        message = {"ts": shown.id} | ({"thread_ts": shown.thread} if shown.thread else {})
        who = {"team": {"id": "T1"}, "user": {"id": user}, "channel": {"id": shown.chat}}
        assert self.post({"type": "block_actions", **who, "message": message, "actions": [action]})
        return "".join(self.whispers[before:])

    def post(self, payload, *, secret=SECRET, age_s=0, patience_s=20):
        """Send over HTTP if there is a port, and else over the newest socket. Returns whether it was acknowledged."""
        if self.port:
            return self._post_over_http(payload, secret, age_s)
        return self._post_over_socket(payload, patience_s)

    def _post_over_socket(self, payload, patience_s):
        envelope = str(next(self.ids))
        kind = "events_api" if "event" in payload else "interactive"
        socket = wait_until(lambda: self.sockets[-1:], "a socket")[0]
        self.do(socket.send_json({"type": kind, "envelope_id": envelope, "payload": payload}))
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: envelope in self.acks, "the acknowledgement", timeout=patience_s)
        return envelope in self.acks

    def _post_over_http(self, payload, secret, age_s):
        body = json.dumps(payload)
        content_type = "application/json"
        if payload["type"] == "block_actions":
            body = urlencode({"payload": body})
            content_type = "application/x-www-form-urlencoded"
        now = str(int(time.time()) - age_s)
        digest = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256).hexdigest()
        headers = {"Content-Type": content_type, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={digest}"}
        try:
            return self.call_bridge(f"http://127.0.0.1:{self.port}/slack/events", body.encode(), headers) == 200
        except aiohttp.ClientError:
            return False

    async def _handle(self, request):
        kind, _, name = request.path.strip("/").partition("/")
        if kind == "socket":
            return await self._socket(request, name)
        if kind == "upload":
            self.staged[name] += (await request.read(),)
            return web.Response(text="OK")
        token = self.APP_TOKEN if name == "apps.connections.open" else self.BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        if kind == "files":
            return web.Response(body=self.files[name])
        fields = dict(request.query) | (
            await request.json() if "json" in request.content_type else dict(await request.post())
        )
        try:
            return web.json_response(
                {"ok": True, **await self._call(name, fields)}, headers={"X-OAuth-Scopes": self.scopes}
            )
        except Refusal as refusal:
            status = refusal.status if refusal.status >= 429 else 200
            return web.json_response(
                {"ok": False, "error": refusal.description}, status=status, headers=refusal.parameters
            )

    async def _socket(self, request, ticket):
        if ticket not in self.tickets:
            return web.Response(status=401)
        self.tickets.remove(ticket)
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        self.sockets.append(socket)
        self.most_sockets = max(self.most_sockets, len(self.sockets))
        try:
            await socket.send_json({"type": "hello"})
            async for message in socket:
                if message.type == WSMsgType.PING and id(socket) not in self.deaf:
                    await socket.pong(message.data)
                elif message.type == WSMsgType.TEXT:
                    self.acks.add(json.loads(message.data)["envelope_id"])
        finally:
            self.sockets.remove(socket)
        return socket

    async def auth_test(self, fields):
        return {"team_id": "T1", "team": "Shop", "user_id": "UBOT", "bot_id": "B1", "user": "jazz", "url": self.url}

    async def apps_connections_open(self, fields):
        ticket = str(next(self.ids))
        self.tickets.add(ticket)
        return {"url": f"{self.url.replace('http', 'ws')}/socket/{ticket}"}

    async def conversations_open(self, fields):
        return {"channel": {"id": f"D{fields['users']}"}}

    async def users_info(self, fields):
        profile = {"display_name": self.NAMES.get(fields["user"], "User")}
        return {"user": {"id": fields["user"], "tz": "America/New_York", "profile": profile}}

    async def usergroups_list(self, fields):
        return {"usergroups": [{"id": id_, "name": "On call"} for id_ in self.groups]}

    async def usergroups_users_list(self, fields):
        return {"users": self.groups[fields["usergroup"]]}

    async def files_info(self, fields):
        return {"file": self.details[fields["file"]]}

    async def conversations_replies(self, fields):
        """The thread's first message leads every page, whatever `oldest` is."""
        own = [
            {"user": "UBOT", "bot_id": "B1", "ts": shown.id, "thread_ts": shown.thread, **shown.raw}
            for shown in self.shown(fields["channel"])
        ]
        every = sorted([*self.said, *own], key=lambda message: message["ts"])
        first = [message for message in every if message["ts"] == fields["ts"]][:1]
        replies = [m for m in every if m.get("thread_ts") == fields["ts"] and m["ts"] > fields.get("oldest", "")]
        start = int(fields.get("cursor", 0))
        end = start + int(fields["limit"])
        cursor = str(end) if end < len(replies) else ""
        return {"messages": first + replies[start:end], "response_metadata": {"next_cursor": cursor}}

    async def chat_post_message(self, fields):
        require(fields["unfurl_links"] is False, "this would fetch a link")
        return self._show(Shown(self.stamp(), fields["channel"], fields.get("thread_ts"), ""), fields)

    async def chat_update(self, fields):
        return self._show(self.messages[fields["ts"]], fields)

    async def chat_delete(self, fields):
        if not self.messages.pop(fields["ts"], None):
            raise Refusal("message_not_found", 404)
        return {}

    async def chat_post_ephemeral(self, fields):
        self.whispers.append(fields["text"])
        return {}

    async def files_get_upload_url_external(self, fields):
        id_ = f"F{next(self.ids)}"
        self.staged[id_] = (fields["filename"],)
        return {"file_id": id_, "upload_url": f"{self.url}/upload/{id_}"}

    async def files_complete_upload_external(self, fields):
        files = json.loads(fields["files"])
        self.uploads += [(fields["channel_id"], *self.staged[file["id"]]) for file in files]
        return {"files": files}

    def _show(self, shown, fields):
        rich, *actions = blocks = fields["blocks"]
        require(0 < len(fields["text"].encode()) <= 4000, "msg_too_long")
        require(len(json.dumps(blocks)) <= 13_200, "msg_blocks_too_long")
        require(not re.search(r"<[!@#]", json.dumps(fields)), "this would notify someone")
        sections = [section["elements"] for section in rich["elements"]]
        mentions = [e for s in sections for e in s if e["type"] in ("user", "usergroup")]
        shown.mentions = [mention[f"{mention['type']}_id"] for mention in mentions]
        named = {id(e): {"type": "text", "text": f"@{self.NAMES.get(e.get('user_id'), 'group')}"} for e in mentions}
        sections = [[named.get(id(element), element) for element in section] for section in sections]
        require(sections and all(sections) and all(e["text"] for s in sections for e in s), "invalid_blocks")
        require({e["type"] for s in sections for e in s} <= {"text", "link"}, "this would notify someone")
        buttons = [button for block in actions for button in block["elements"]]
        require(all(len(b["text"]["text"]) <= 75 and len(b["action_id"]) <= 255 for b in buttons), "invalid_blocks")
        require(len({b["action_id"] for b in buttons}) == len(buttons), "invalid_blocks")
        require(len(blocks) <= 50 and all(len(block["elements"]) <= 25 for block in actions), "invalid_blocks")
        text = "\n".join("".join(element["text"] for element in section) for section in sections)
        labelled = {button["text"]["text"]: button["action_id"] for button in buttons}
        require(not mentions or may_notify(text, labelled), "this would notify someone")
        shown.update(text, labelled, fields)
        self.messages[shown.id] = shown
        return {"channel": shown.chat, "ts": shown.id}
