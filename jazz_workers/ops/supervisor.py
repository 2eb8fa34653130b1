"""Keeping the processes of `up` alive, and replacing them when their settings change."""

import logging
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

from jazz_workers.embedded.server import redis_address
from jazz_workers.ops.settings_watch import Launch, Plan, SettingsWatch
from jazz_workers.ops.stopping import LIFELINE

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.2
MAX_PAUSE_S = 30
SETTLED_AFTER_S = 60
WRONG_SETTINGS = 2  # the exit status of a command that refuses its settings


@dataclass
class _Child:
    name: str
    launch: Launch
    process: "subprocess.Popen[bytes] | None" = None
    lifeline: int | None = None  # our end of the pipe whose closing tells it to drain
    starts_at: float = 0
    deaths: int = 0  # in quick succession

    def start(self) -> None:
        theirs, self.lifeline = os.pipe()
        command = [sys.executable, "-P", "-m", "jazz_workers", *self.launch.arguments]
        env = {**self.launch.env, LIFELINE: str(theirs)}
        # A session of its own, or Ctrl-C and the lifeline would be two signals, and the second does not wait.
        self.process = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, pass_fds=[theirs], start_new_session=True
        )
        os.close(theirs)
        self.starts_at = time.monotonic()

    def drain(self) -> None:
        """This only closes the lifeline, so that our death during the drain is no second signal to the child."""
        lifeline, self.lifeline = self.lifeline, None
        if lifeline is not None:
            os.close(lifeline)

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None


class Supervisor:
    def __init__(self, watch: SettingsWatch, plan: Plan) -> None:
        self._watch = watch
        self._plan = plan
        self._earlier: list[Plan] = []  # to go back to, one at a time, if a child refuses the present plan
        self._began_at = self._planned_at = time.monotonic()
        self._children = {name: _Child(name, launch) for name, launch in plan.launches.items()}
        self._replaced: list[_Child] = []  # They are draining.
        self._stopping = False

    def run(self) -> int:
        """Keep the children running until a signal comes, and return the exit status.

        In the first minute, a child that refuses its settings stops them all. In the minute after a change, it brings
        the old settings back.
        """
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._on_signal())
        settings = self._plan.settings
        try:
            while not self._stopping:
                with redis_address(settings):  # This starts the embedded Redis again if it has died.
                    if not self._look_after_children():
                        return WRONG_SETTINGS
                    time.sleep(LOOK_EVERY_S)
        finally:
            self._stopping = True
            for child in self._all():
                child.drain()
            for child in self._all():
                if child.process:
                    child.process.wait()
        return 0

    def _look_after_children(self) -> bool:
        """Returns False if the settings with which `up` was started are refused."""
        self._replaced = [child for child in self._replaced if child.is_running]
        refusing = [child.name for child in self._children.values() if self._check(child) == WRONG_SETTINGS]
        now = time.monotonic()
        if now - self._planned_at >= SETTLED_AFTER_S:
            self._earlier.clear()
        if refusing and self._earlier:
            log.error("%s refuses the changed settings, so the old ones are used again", refusing[0])
            self._take_up(self._earlier.pop())
        elif refusing and now - self._began_at < SETTLED_AFTER_S:
            return False
        elif changed := self._watch.changed_plan():
            self._earlier.append(self._plan)
            replaced = self._take_up(changed)
            log.info("the settings have changed; %s", f"starting {', '.join(replaced)}" if replaced else "all goes on")
        return True

    def _take_up(self, plan: Plan) -> list[str]:
        """Replace the children whose settings differ. Returns the names of those that are to start."""
        for name, child in list(self._children.items()):
            if name not in plan.launches or plan.launches[name].digest != child.launch.digest:
                child.drain()
                self._replaced.append(self._children.pop(name))
        new = {name: _Child(name, launch) for name, launch in plan.launches.items() if name not in self._children}
        self._children |= new
        self._plan = plan
        self._planned_at = time.monotonic()
        return list(new)

    def _check(self, child: _Child) -> int | None:
        """Start a child whose time has come. If it has just ended, set its next start and return its exit status."""
        now = time.monotonic()
        if not child.process:
            # A worker or a bridge starts while the one before it drains. A server has to wait for its port.
            is_held_up = "--port" in child.launch.arguments and any(old.name == child.name for old in self._replaced)
            if now >= child.starts_at and not (is_held_up or self._stopping):
                child.start()
            return None
        status = child.process.poll()
        if status is not None:
            child.drain()
            child.deaths = child.deaths + 1 if now - child.starts_at < SETTLED_AFTER_S else 1
            child.process = None
            child.starts_at = now + min(2 ** min(child.deaths, 10) / 4, MAX_PAUSE_S)
            log.warning("%s ended with status %s", child.name, status)
        return status

    def _on_signal(self) -> None:
        """The first signal has the children drain, and a second makes them give up their steps."""
        for child in self._all():
            if self._stopping and child.process:
                child.process.terminate()
        self._stopping = True

    def _all(self) -> list[_Child]:
        return [*self._children.values(), *self._replaced]
