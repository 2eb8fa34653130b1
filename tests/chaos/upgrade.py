"""The first fault of a storm: a fleet of the released commit is upgraded while it works, in the manual's order."""

import itertools
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support import PROGRAM, ROOT
from support.release import unpack_release


def released_python(folder):
    """Return the command that runs Python with the released code."""
    (folder / "release").mkdir()
    unpack_release(folder / "release")
    return ["env", f"PYTHONPATH={folder / 'release'}:{ROOT / 'tests'}", sys.executable, "-P"]


def upgrade(fleet, python, people, workers, add_plugins):
    """The old program submits throughout. One worker is killed and the others are drained."""

    def replace_workers():
        time.sleep(2)
        add_plugins()
        workers[0].process.kill()
        for host in workers:
            host.program = PROGRAM
            host.drain_and_restart()

    def submit():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*python, "-m", "chaos.old_client"], env=fleet.env, cwd=fleet.workspace, **pipes) as old:
            for number in itertools.takewhile(lambda _: not is_over.wait(0.1), itertools.count()):
                print(f"old{number}", file=old.stdin, flush=True)
                people.asked[f"old{number}"] = {"run": old.stdout.readline().strip()}
                has_begun.set()

    is_over, has_begun = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        submitting = pool.submit(submit)
        has_begun.wait(60)
        replacing = pool.submit(replace_workers)
        while not replacing.done():
            people.answer()
            time.sleep(0.1)
        is_over.set()
    replacing.result()
    submitting.result()
