import pytest

from jazz_workers.core.journal import entries as e
from jazz_workers.core.shell_job import command_ending


@pytest.mark.parametrize(
    ("result", "error"),
    [
        ({"text": "[exit status 0]", "exit_status": 0}, None),
        ({"text": "[exit status 0]\nA hint follows the output.", "exit_status": 0}, None),
        ({"text": "[exit status 0]", "exit_status": 3}, "it exited with status 3"),
        ({"text": "Error: it timed out.\n[exit status 0]", "outcome": "error"}, "its outcome is: error"),
        ({"text": "as the first release stored it\n[exit status 0]"}, None),
        ({"text": "as the first release stored it\n[exit status 2]"}, "it exited with status 2"),
    ],
)
def test_a_shell_job_ends_by_its_exit_status_and_not_by_what_it_printed(result, error):
    ending = command_ending(e.ToolFinished(**{"call_id": "c", "name": "execute_command", "outcome": "ok"} | result))
    assert (ending.status, ending.error) == ("failed" if error else "succeeded", error)
