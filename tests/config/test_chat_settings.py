"""The settings for chats and people, and `secrets.env`."""

import pytest

from jazz_workers import ConfigError
from jazz_workers.config.settings import load_settings


def load(home, toml="", secrets=None, **env):
    (home / "jazz.toml").write_text(toml)
    if secrets is not None:
        (home / "secrets.env").write_bytes(secrets)
    return load_settings({"JAZZ_HOME": str(home), **env})


def test_a_slip_in_a_table_for_chats_names_its_cure(tmp_path):
    for toml, cure in {
        '[people]\nada = ["1001"]': "as in telegram:1001",
        '[people]\nada = ["telegram:@ada"]': "as in telegram:1001",
        '[people]\nada = ["operator"]\nbo = ["Operator"]': "both ada and bo",
        "[slack.chats.ops]": "!status there shows it",
        "[telegram.chats.Team]": "/status there shows it",
        '[slack]\nallow = ["S01"]': "member ids",
    }.items():
        with pytest.raises(ConfigError, match=cure):
            load(tmp_path, toml)


def test_a_transcriber_is_never_the_default_model(tmp_path):
    toml = '[models.whisper]\nmodel = "openai/whisper-1"\n[telegram]\ntranscriber = "Whisper"'
    assert load(tmp_path, toml, OPENAI_API_KEY="k").default_model()[0] == "openai/gpt-5.5"


def test_secrets_are_read_as_people_save_them_and_are_hidden(tmp_path):
    saved = '\ufeff# keys\r\nexport A_TOKEN="abc-123-${HOME}" \r\n\r\nB_TOKEN = from-the-file\r\n'
    settings = load(tmp_path, secrets=saved.encode(), B_TOKEN="from-the-shell")
    assert (settings.env["A_TOKEN"], settings.env["B_TOKEN"]) == ("abc-123-${HOME}", "from-the-shell")
    assert settings.redact.finds("abc-123-${HOME}")


def test_a_line_that_is_no_secret_is_named_and_not_repeated(tmp_path):
    with pytest.raises(ConfigError, match=r"line 3: write it as NAME=value$"):
        load(tmp_path, secrets=b"A=1\n\nsk-pasted-alone\n")
