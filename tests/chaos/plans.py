"""What the model does for each prompt. It never asks for the same call twice, so any repeat is the engine's.

A root's name is its kind and a number. A child's name is the label of the call that made it.
"""

import random
import re
import zlib

PAY_LIMIT, MODEL_LIMIT, THRIFTY_USD = 3, 8, 0.02
USD_PER_MTOK = {"prompt": 1, "completion": 4}
CARD = "4111-1111-1111-1111"
MESSAGE = "Wait, one more thing."
#: A `careful` run has hooks, a `guest` is erased, and an `old` one is made by the released commit.
ROOT_NAME = re.compile(r"\b(?:job|flow|careful|guest|old|hog|meek|poison)\d+\b")


def plan(seed, name):
    """The calls of each iteration."""
    if name.startswith(("hog", "meek")):
        return []
    if name.startswith("poison"):
        return [[_call("poison", name)]]
    chance, depth = random.Random(f"{seed} {name}"), name.count(".")
    weights = {"look": 4, "note": 3, "pay": 3, "sleep": 0.5, "spawn_subagent": [1.2, 0.5, 0][depth]}
    weights["transfer"] = 0 if name.startswith("old") else 2
    return [
        [
            _call(tool, f"{name}.{turn}x{place}")
            for place, tool in enumerate(chance.choices(list(weights), weights.values(), k=chance.choice([1, 1, 2, 3])))
        ]
        for turn in range(chance.randint(1, 3 - depth))
    ]


def _call(tool, label):
    return tool, {"sleep": {"duration": "1s"}, "spawn_subagent": {"task": label}}.get(tool, {"label": label})


def root_of(label):
    return label.partition(".")[0]


def is_guest(label):
    return label.startswith("guest")


def deserves_approval(label):
    return zlib.crc32(label.encode()) % 5 > 0


def is_screened_out(label):
    return label.startswith("careful") and zlib.crc32(label.encode()) % 7 == 0
