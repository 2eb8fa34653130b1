import re

from jazz_workers.client.admin.workflows import load_workflow
from jazz_workers.config.workflows import find_workflows

from support.workflows import write_workflow


def test_a_copy_with_the_same_name_and_a_schedule_without_quotes_say_so(settings, home, workspace):
    for name, keys in {"a": "name: digest", "b": "name: Digest", "c": "schedule: */5 * * * *"}.items():
        write_workflow(home, name, f"---\n{keys}\n---\nhi")
    found = find_workflows(settings, workspace)
    assert re.search("a/WORKFLOW.md and .*b/WORKFLOW.md are both named digest", str(found["digest"]))
    assert str(found["c"]).endswith('as in schedule: "*/5 * * * *"')


def test_a_workflow_is_found_by_the_name_of_its_folder(settings, workspace):
    (folder := settings.home / "workflows/Morning Brief").mkdir(parents=True)
    (folder / "WORKFLOW.md").write_text("Brief me.")
    assert load_workflow(settings, workspace, "Morning Brief").name == "morning-brief"
