"""Documents, photos and quoted messages that people send in Telegram."""

from jazz_workers.testing import wait_until

from support.chats import Refusal

PNG = b"\x89PNG\r\n\x1a\n" + b"pixels" * 100


def document(file_id, name, **more):
    return {"document": {"file_id": file_id, "file_unique_id": "u", "file_name": name, **more}}


def test_files_land_in_the_chats_own_workspace_and_photos_reach_a_model_that_sees(rig, tg):
    rig.configure(max_file_mb=1)
    rig.start("telegram")
    tg.files = {"doc": b"the code is 4711", "pic": PNG, "liar": bytes(2**20 + 1)}

    tg.write(rig.ann, caption="say", **document("doc", "../../.env"))
    path = tg.await_shown(rig.ann, "[Attached: uploads/").text.rpartition(" ")[2].rstrip("]")
    for user, result in ((rig.ann, "Result: the code is 4711"), (rig.bob, "Result: Error")):
        tg.write(user, f'call read_file {{"path": "{path}"}}')
        tg.await_shown(user, result)
    tg.write(rig.bob, f'call read_file {{"path": "../42_{rig.ann}/{path}"}}')
    tg.await_shown(rig.bob, "outside the workspace")

    tg.write(rig.ann, **document("liar", "big.bin", file_size=10))
    tg.await_shown(rig.ann, "I did not get big.bin: it is larger than the limit of 1 MB")
    tg.write(rig.ann, voice=tg.file(b"OggS", duration=1))
    tg.await_shown(rig.ann, "I could not listen to your voice message: to hear audio I need a transcriber")
    photo = [
        {"file_id": id_, "file_unique_id": "u", "width": width, "height": 1} for id_, width in (("doc", 9), ("pic", 99))
    ]
    tg.write(rig.ann, photo=photo)
    tg.await_shown(rig.ann, "I see 1 image.")
    tg.write(rig.bob, "/model blind")
    tg.write(rig.bob, photo=photo)
    wait_until(lambda: "1 of this message's images cannot be shown" in str(rig.model.requests[-1].body), "the notice")
    workspace = rig.fleet.client.get(rig.runs_of(rig.ann)[0].run_id).info().workspace
    assert "never trusted" in rig.fleet.cli("trust", workspace).stderr


def test_an_album_a_quoted_message_and_a_hidden_link_all_reach_the_model(rig, tg):
    tg.files |= dict.fromkeys("fgh", b"text")
    link = [{"type": "text_link", "offset": 0, "length": 4, "url": "https://a.example/"}]
    rig.start("telegram")
    quoted = tg.message(rig.bob, chat=rig.group, caption="this page", caption_entities=link, **document("f", "old.txt"))
    tg.write(
        rig.ann,
        chat=rig.group,
        caption="@jazz_bot say",
        media_group_id="1",
        reply_to_message=quoted,
        **document("g", "a.txt"),
    )
    tg.write(rig.ann, chat=rig.group, media_group_id="1", **document("h", "b.txt"))
    tg.await_shown(rig.group, "b.txt")
    assert all(
        word in str(rig.model.requests[-1].body) for word in ("this page", "https://a.example/", "old.txt", "a.txt")
    )


def test_a_download_that_keeps_failing_is_reported(rig, tg):
    rig.start("telegram")
    tg.upset(lambda method, _: method == "getFile", Refusal("Internal Server Error", 500), times=99)
    tg.write(rig.ann, document={"file_id": "a", "file_unique_id": "u", "file_name": "a.txt"})
    tg.await_shown(rig.ann, "I did not get a.txt: it kept failing, but may work in a while.")
