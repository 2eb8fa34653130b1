"""Files that go with a prompt, and a summary that goes before it."""

import json

import pytest
from PIL import Image

from jazz_workers import InputError
from jazz_workers.cli.ui.attachments import mentioned_in, with_attachments


def test_a_text_a_pipe_and_an_image_from_elsewhere_reach_the_model(fleet, model, tmp_path):
    (tmp_path / "notes.txt").write_text("caf\xe9\r\n", encoding="utf-16")
    Image.new("RGB", (2, 2)).save(tmp_path / "shot.png")
    fleet.configure(models={"main": {"vision": True}})
    fleet.start_workers()
    flags = [word for name in (tmp_path / "notes.txt", "-", tmp_path / "shot.png") for word in ("--attach", str(name))]
    done = fleet.cli("run", "Look", *flags, stdin="a log")
    assert done.returncode == 0 and "ignored" not in done.stderr
    image, text = model.requests[0].messages[-1]["content"]
    assert image["image_url"]["url"].startswith("data:image/png")
    assert text["text"].endswith('notes.txt">\ncaf\xe9\n</file>\n\n<file name="standard input">\na log\n</file>')


@pytest.mark.parametrize(
    ("data", "said"),
    [("caf\xe9".encode("cp1252"), "not UTF-8"), (b"x" * 2**21, "in the workspace"), (None, "No such")],
    ids=["legacy", "large", "missing"],
)
def test_what_cannot_be_attached_is_named(tmp_path, data, said):
    if data:
        (tmp_path / "f").write_bytes(data)
    with pytest.raises(InputError, match=said):
        with_attachments("Look", [tmp_path / "f"])


def test_only_an_at_sign_before_a_file_attaches_it(tmp_path):
    for name in ("a.py", "b c.txt", ".env"):
        (tmp_path / name).touch()
    line = "mail me@a.py, see @a.py, @b\\ c.txt and @property or @" + "x" * 300
    assert [path.name for path in mentioned_in(line, tmp_path)] == ["a.py", "b c.txt"]
    with pytest.raises(InputError, match="credentials"):
        list(mentioned_in("see @.env", tmp_path))


def test_compact_summarises_the_earlier_turns_before_the_reply(fleet, model):
    model.script = lambda request: "pears " * 3000 if request.messages[-1]["content"] == "first" else "Short."
    fleet.start_workers()
    assert fleet.submit("first", conversation="c").result(60).ok
    assert fleet.submit("second", conversation="c", compact=True).result(60).context.compactions == 1
    sent = model.requests[-1].messages
    assert "pears pears" not in json.dumps(sent) and "second" in sent[-1]["content"]
