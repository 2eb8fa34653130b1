"""Those who ask, approve, write, signal, cancel and erase, by the public client, the chat or a webhook.

They note only what was acknowledged.
"""

import contextlib
import itertools
import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import httpx
from standardwebhooks import Webhook

from jazz_workers import AlreadyDecided, RedisUnavailable, RunConflict, RunNotFound

from chaos.plans import MESSAGE, deserves_approval, root_of

FIRST_USER, MAX_USERS = 1000, 5000
PRESS_AGAIN_AFTER_S = 15
TENANT_CAPS = {"big": 6, "small": 3}
KINDS = {"job": 14, "flow": 2, "careful": 2, "guest": 1}
FLOOD, MEEK = 120, 5
WEBHOOK_SECRET = "whsec_Y2hhb3MtdGVzdHMtb25seS0wMTIzNDU2"


def insist(request):
    while True:
        with contextlib.suppress(RedisUnavailable):
            return request()
        time.sleep(0.05)


class People:
    """Without `telegram`, `receiver_url` or `server_url`, they do without chats, or without those webhooks."""

    def __init__(self, seed, client, model, workspace, telegram=None, receiver_url=None, server_url=None):
        self._seed, self.client, self._model, self._workspace = seed, client, model, workspace
        self._telegram, self._receiver_url, self._server_url = telegram, receiver_url, server_url
        self.asked, self.decided, self.glimpses = {}, {}, set()
        self._pressed, self._users, self._numbers = {}, FIRST_USER, itertools.count()
        self._later, self._to_steer = [], {}  # what is to be done at a time; the runs whose model waits for a message
        self._http = httpx.Client()
        self._errands, self._under_way = ThreadPoolExecutor(16), []

    @property
    def is_idle(self):
        self._under_way = [errand for errand in self._under_way if not errand.done() or errand.result()]
        return not (self._later or self._under_way)

    def ask(self):
        number = next(self._numbers)
        chance = random.Random(f"{self._seed} {number} asked")
        [kind] = chance.choices(list(KINDS), KINDS.values())
        name, ask = f"{kind}{number}", {}
        if kind == "job" and self._telegram and chance.random() < 0.25 and self._users < FIRST_USER + MAX_USERS:
            ask["chat"], self._users = self._users, self._users + 1
        if "chat" in ask and chance.random() < 0.6:
            self._telegram.write(ask["chat"], name)
        else:
            run = self._submit(kind, name, ask, chance)
            self._plan_more(kind, name, ask, run, chance)
        self.asked[name] = ask

    def flood(self):
        """One principal submits more than the fleet can do at once, and then a few others submit one run each."""

        def submit(kind, principal):
            self.submit_plain(f"{kind}{next(self._numbers)}", principal, flood=flood)

        flood = next(self._numbers) + 1
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(submit, ["hog"] * FLOOD, ["hog"] * FLOOD))
            list(pool.map(submit, ["meek"] * MEEK, [f"meek-{number}" for number in range(MEEK)]))

    def poison(self):
        return self.submit_plain(f"poison{next(self._numbers)}", "poisoner")

    def submit_plain(self, name, principal, **ask):
        run = insist(
            lambda: self.client.submit(name, key=name, agent="clerk", principal=principal, workspace=self._workspace)
        )
        self.asked[name] = ask | {"run": run.id}
        return run

    def answer(self):
        for approval in insist(self.client.approvals):
            label = approval.arguments["label"]
            if chat := self.asked.get(root_of(label), {}).get("chat"):
                self._press(chat, label)
                continue
            decide = self.client.approve if deserves_approval(label) else self.client.deny
            with contextlib.suppress(AlreadyDecided, RedisUnavailable, RunNotFound):
                self.decided[approval.id] = (label, decide(approval.id).status)
        for name in [name for name in self._to_steer if self._model.awaits_message[name] is None]:
            self._to_steer.pop(name)()
            del self._model.awaits_message[name]
        for due in [due for due in self._later if due[0] < time.monotonic()]:
            self._under_way.append(self._errands.submit(due[1]))
            self._later.remove(due)

    def pry(self):
        """Each tenant lists what it can, and asks for the latest run by its id."""
        latest = next((ask["run"] for ask in reversed(list(self.asked.values())) if "run" in ask), None)
        for tenant in TENANT_CAPS:
            client = self.client.tenant(tenant)
            with contextlib.suppress(RedisUnavailable, RunNotFound):
                shown = [
                    *(run.run_id for run in client.runs()),
                    *(each.arguments["label"] for each in client.approvals()),
                ]
                self.glimpses |= {(tenant, each) for each in shown}
                self.glimpses.add((tenant, latest and client.get(latest).id))

    def _submit(self, kind, name, ask, chance):
        options = {"key": name, "workspace": self._workspace}
        if "chat" in ask:
            options["deliver"] = f"telegram:{ask['chat']}"
        elif kind == "guest":
            options["principal"] = name
        elif self._receiver_url and chance.random() < 0.2:
            ask["webhook"] = options["deliver"] = self._receiver_url
        elif chance.random() < 0.4:
            ask["tenant"] = chance.choice(list(TENANT_CAPS))
        client = self.client.tenant(ask["tenant"]) if "tenant" in ask else self.client
        if kind == "flow":
            run = insist(lambda: client.start("errand", {"name": name}, **options))
        else:
            [usual] = chance.choices(["thrifty", "swift", "clerk"], [1, 10, 9])
            ask["agent"] = {"careful": "careful", "guest": "forgetful"}.get(kind, usual)
            ask["budget"] = chance.choice([None, None, None, 0.002, 0.005, 0.02])
            run = insist(lambda: client.submit(name, agent=ask["agent"], max_cost_usd=ask["budget"], **options))
        ask["run"] = run.id
        return run

    def _plan_more(self, kind, name, ask, run, chance):
        def within(seconds, errand):
            self._later.append((time.monotonic() + chance.uniform(0, seconds), partial(errand, name, ask, run)))

        if kind == "guest":
            return within(15, self._erase)
        if kind == "flow":
            within(5, self._signal if "tenant" in ask or not self._server_url else self._signal_by_webhook)
        elif chance.random() < 0.1:
            within(4, self._steer)
        elif chance.random() < 0.2:
            self._model.awaits_message[name] = chance.choice([0, 0, 1])
            self._to_steer[name] = partial(self._steer, name, ask, run)
        if chance.random() < 0.05:
            within(4, self._cancel)

    def _steer(self, name, ask, run):
        with contextlib.suppress(RunConflict):
            insist(lambda: run.steer(MESSAGE, key=name))
            ask["message"] = time.time()

    def _cancel(self, name, ask, run):
        ask["cancelled"] = True
        with contextlib.suppress(RunConflict):
            insist(run.cancel)

    def _signal(self, name, ask, run):
        with contextlib.suppress(RunConflict):
            insist(lambda: run.signal("go", {"name": name}, key=name))
            ask["signal"] = True

    def _signal_by_webhook(self, name, ask, run):
        body, status = json.dumps({"type": "go", "name": name}), None
        while status not in (202, 409) and threading.main_thread().is_alive():
            now = datetime.now(UTC)
            headers = {"webhook-id": name, "webhook-timestamp": str(int(now.timestamp()))}
            headers["webhook-signature"] = Webhook(WEBHOOK_SECRET).sign(name, now, body)
            with contextlib.suppress(httpx.TransportError):
                status = self._http.post(f"{self._server_url}/hooks/go", content=body, headers=headers).status_code
            assert status in (None, 202, 409, 503), status
            time.sleep(0.2)
        if status == 202:
            ask["signal"] = True

    def _erase(self, name, ask, run):
        insist(lambda: self.client.erase(principal=name))
        ask["erased"] = True

    def _press(self, chat, label):
        cards = [card for card in self._telegram.shown(chat, f'"{label}"') if card.buttons]
        if cards and time.monotonic() > self._pressed.get(label, 0):
            self._pressed[label] = time.monotonic() + PRESS_AGAIN_AFTER_S
            numbers = re.findall(
                r"^(\d+)\. ", cards[0].text.partition(f'"{label}"')[0], re.MULTILINE
            )  # on a shared card
            button = " ".join(["Approve" if deserves_approval(label) else "Deny", *numbers[-1:]])
            if data := cards[0].buttons.get(button):
                self._telegram.start_press(chat, cards[0], data)
