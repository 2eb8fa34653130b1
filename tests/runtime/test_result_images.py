"""Images in the results of tools."""

import base64
import json

import pytest

from jazz_workers import Agent, Image, Replace, hook, tool
from jazz_workers.testing import call

from support.scripts import then_report

PICTURE = b"\x89PNG\r\n\x1a\n" + b"pixels" * 10
SENT = f"data:image/png;base64,{base64.b64encode(PICTURE).decode()}"


@tool(risk="read-only")
def screenshot() -> list[str | Image]:
    """Take one."""
    return ["The login page.", Image(PICTURE), Image(b"not a picture")]


def shows_picture(request):
    return SENT in json.dumps(request.messages)


@pytest.fixture
def seeing(fleet, model):
    fleet.configure(models={"scripted": {"vision": True}, "blind": {"model": "openai/blind", "vision": False}})
    model.script = then_report(call("screenshot"))
    return fleet


def test_an_image_that_was_read_stays_with_the_conversation_and_its_forks(seeing, model):
    (seeing.workspace / "shot.png").write_bytes(PICTURE)
    model.script = then_report(call("read_file", path="shot.png"))
    seeing.start_workers()
    first = seeing.submit(conversation="c")
    assert first.result(60).ok and shows_picture(model.requests[-1]) and shows_picture(first.request(2))
    assert [message["role"] for message in model.requests[-1].messages[-3:]] == ["assistant", "tool", "user"]
    (seeing.workspace / "shot.png").unlink()
    model.script = lambda request: str(shows_picture(request))
    assert seeing.submit("again", conversation="c").result(60).answer == "True"
    assert first.fork(1).result(60).answer == "True"


@pytest.mark.parametrize("name", ["scripted", "blind"])
def test_the_model_is_told_of_images_that_it_is_not_shown(seeing, model, name):
    seeing.submit(agent=Agent("looker", instructions="Look.", tools=[screenshot]), model=name).result(60)
    request = model.requests[-1]
    [result] = [message["content"] for message in request.messages if message["role"] == "tool"]
    assert result.startswith("The login page.\n[Image 2 is left out")
    assert shows_picture(request) == (name == "scripted") != ("cannot be shown" in result)


def test_a_hook_that_changes_the_text_withholds_the_images(seeing, model):
    @hook("after_tool")
    def hide(result):
        return Replace("Hidden.")

    seeing.submit(agent=Agent("looker", instructions="Look.", tools=[screenshot], hooks=[hide])).result(60)
    assert len(model.requests) == 2 and not shows_picture(model.requests[-1])
