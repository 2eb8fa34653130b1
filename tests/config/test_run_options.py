"""A run option is declared once, and every surface is derived from that."""

import json
import subprocess
import sys

import pytest

# The surfaces are built as they are imported, so the new option is declared in a process of its own.
WITH_A_NEW_OPTION = """
import json
from typing import Annotated
from unittest.mock import patch

from jazz_workers.config.option_kinds import Count, Flag, Option
from jazz_workers.config.run_options import SubmitOptions

SubmitOptions.__annotations__["max_guesses"] = Annotated[
    int | None, Option(Count(9), Flag("N", "Stop after this many guesses."), in_files=True)
]

from jazz_workers import AsyncClient, InputError
from jazz_workers.cli import run_command
from jazz_workers.client.validation import check_options
from jazz_workers.config.agent_file import FrontMatter
from jazz_workers.config.workflows import WorkflowOptions
from jazz_workers.evals.suite import Suite
from jazz_workers.web.request_bodies import NewRun

run_command(["run", "--help"])
with patch.object(AsyncClient, "submit", side_effect=InputError("far enough")) as submit:
    run_command(["run", "go", "--detach", "--max-guesses", "3"])
try:
    check_options({"max_guesses": 10}, SubmitOptions)
except InputError as error:
    refusal = str(error)
case = {"name": "a", "prompt": "go", "answer_has": ["done"]}
values = {
    "keyword": check_options({"max_guesses": 3}, SubmitOptions).max_guesses,
    "flag": submit.call_args.kwargs["max_guesses"],
    "http": NewRun.model_validate({"prompt": "go", "maxGuesses": 3}).options()["max_guesses"],
    "agent": FrontMatter.model_validate({"max-guesses": "3"}).max_guesses,
    "workflow": WorkflowOptions.model_validate({"maxGuesses": "3"}).as_keywords()["max_guesses"],
    "suite": Suite.model_validate({"max_guesses": 3, "cases": [case]}).as_keywords()["max_guesses"],
}
print(json.dumps([values, refusal, NewRun.model_json_schema()["properties"]["maxGuesses"]]))
"""


@pytest.mark.slow
def test_a_declared_option_reaches_every_surface(tmp_path):
    command = [sys.executable, "-c", WITH_A_NEW_OPTION]
    printed = subprocess.check_output(command, env={"JAZZ_HOME": str(tmp_path)}, stdin=subprocess.DEVNULL, text=True)
    help_text, _, last_line = printed.strip().rpartition("\n")
    values, refusal, schema = json.loads(last_line)

    assert "--max-guesses N Stop after this many guesses." in " ".join(help_text.split())
    assert values == dict.fromkeys(["keyword", "flag", "http", "agent", "workflow", "suite"], 3)
    assert refusal == "max_guesses: should be less than or equal to 9, not 10"
    assert schema["anyOf"][0] == {"type": "integer", "minimum": 1, "maximum": 9}
