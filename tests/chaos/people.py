"""Those who ask, approve and cancel, through the public client or the chat. They note only what was acknowledged."""

import contextlib
import random
import re
import time

from jazz_workers import AlreadyDecided, RedisUnavailable, RunConflict

from chaos.plans import deserves_approval

FIRST_USER, MAX_USERS = 1000, 5000
PRESS_AGAIN_AFTER_S = 15


def insist(request):
    while True:
        with contextlib.suppress(RedisUnavailable):
            return request()


TENANT_CAPS = {"big": 6, "small": 3}


class People:
    def __init__(self, seed, client, telegram, workspace):
        self._seed, self._client, self._telegram, self._workspace = seed, client, telegram, workspace
        self.asked, self.decided = {}, {}  # by a run's name, and by an approval's id
        self._to_cancel, self._pressed, self._users = [], {}, FIRST_USER

    def ask(self):
        name = f"job{len(self.asked)}"
        chance, ask = random.Random(f"{self._seed} {name} asked"), {}
        if self._telegram and chance.random() < 0.2 and self._users < FIRST_USER + MAX_USERS:
            ask["chat"], self._users = self._users, self._users + 1
        if "chat" in ask and chance.random() < 0.6:
            self._telegram.write(ask["chat"], name)
        else:
            ask["agent"] = "thrifty" if chance.random() < 0.05 else "clerk"
            ask["budget"] = chance.choice([None, None, None, 0.002, 0.005, 0.02])
            options = {"agent": ask["agent"], "max_cost_usd": ask["budget"], "workspace": self._workspace}
            options |= {"deliver": f"telegram:{ask['chat']}"} if "chat" in ask else {}
            tenant = random.Random(f"{self._seed} {name} tenant").choice([*TENANT_CAPS, None, None, None, None])
            client = self._client.tenant(tenant) if tenant and "chat" not in ask else self._client
            run = insist(lambda: client.submit(name, key=name, **options))
            ask["run"] = run.id
            if chance.random() < 0.05:
                self._to_cancel.append((time.monotonic() + chance.uniform(0, 4), run, ask))
        self.asked[name] = ask

    def answer(self):
        for approval in insist(self._client.approvals):
            label = approval.arguments["label"]
            if chat := self.asked.get(label.partition(".")[0], {}).get("chat"):
                self._press(chat, label)
                continue
            decide = self._client.approve if deserves_approval(label) else self._client.deny
            with contextlib.suppress(AlreadyDecided, RedisUnavailable):
                self.decided[approval.id] = decide(approval.id).status
        for due in [due for due in self._to_cancel if due[0] < time.monotonic()]:
            self._to_cancel.remove(due)
            due[2]["cancelled"] = True
            with contextlib.suppress(RunConflict):
                insist(due[1].cancel)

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
