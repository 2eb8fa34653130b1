import pytest

from jazz_workers import ConfigError
from jazz_workers.config.settings import load_settings

CLEAN = """\
model = "main"
plugins = ["shop_tools"]

[models.main]
model = "openai/My-Model"
api_base = "http://127.0.0.1:8000/v1"
api_key_env = "MY_KEY"
context_window = 32000
client = "direct"

[worker]
grace = "1m"
"""
SHOUTED = CLEAN.replace("model =", "Model =").replace("[models.main]", "[MODELS.Main]").replace("direct", "Direct")


def load(home, content, name="jazz.toml", **env):
    (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings({"JAZZ_HOME": str(home), **env})


def test_a_clean_file(home):
    settings = load(home, CLEAN)
    main = settings.model(settings.default_model()[0])
    assert (main.model, main.context_window, main.direct) == ("openai/My-Model", 32000, True)
    assert (settings.file.plugins, settings.file.worker.grace_ms) == (("shop_tools",), 60_000)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        SHOUTED.replace("openai/", "OpenAI/"),
        CLEAN.replace("context_window", "contextWindow").replace("api_base", "API-BASE"),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(home, saved):
    assert load(home, saved).file == load(home, CLEAN).file


def test_the_case_of_the_files_name_does_not_matter(home):
    assert load(home, CLEAN, "Jazz.TOML").file.model == "main"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('model = "a"\nplugins = [', "line 2: this is not valid TOML"),
        ("\n\nmodel = main\n", "line 3: this is not valid TOML"),
        ('\nmodle = "a"', "line 2: unknown key 'modle'; did you mean 'model'?"),
        (
            CLEAN.replace("api_base", "api_bass"),
            "line 6: models.main: unknown key 'api_bass'; did you mean 'api_base'?",
        ),
        (CLEAN.replace("32000", '"big"'), "line 8: models.main.context_window: should be a valid integer, not 'big'"),
        (CLEAN.replace("32000", "true"), "line 8: models.main.context_window: should be a number, not true"),
        (CLEAN.replace("32000", "-1"), "should be greater than 0"),
        (CLEAN.replace('"1m"', "60"), "line 12: worker.grace: the duration 60 is ambiguous"),
        (CLEAN.replace("http://", ""), "line 6: models.main.api_base: should be a URL"),
        (CLEAN.replace("openai/", "anthropic/"), 'client = "direct" needs'),
        (CLEAN.replace("context_window", "input_usd_per_mtok"), "both input_usd_per_mtok and output_usd_per_mtok"),
        ('model = "a"\nModel = "b"', "model is given twice"),
        ("[models.main]\n", "line 1: models.main.model: is required"),
        ("worker = 3", "worker: should be a table"),
        ("# caf\xe9\n".encode("latin-1"), "line 1: this is not UTF-8"),
        ("#" * 300_000, "larger than the limit of 256 KB"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_bad_file_gets_one_message_with_its_line(home, content, message):
    with pytest.raises(ConfigError) as raised:
        load(home, content)
    assert message in str(raised.value) and "jazz.toml" in str(raised.value) and "\n" not in str(raised.value)


def test_a_key_pasted_into_the_file_is_not_repeated(home):
    with pytest.raises(ConfigError, match="not the key") as raised:
        load(home, CLEAN.replace("MY_KEY", "sk-live-123456"))
    assert "sk-live" not in str(raised.value)


def test_the_file_comes_from_home_or_jazz_config_and_never_from_the_current_folder(home, workspace, monkeypatch):
    (workspace / "jazz.toml").write_text(CLEAN)
    monkeypatch.chdir(workspace)
    assert load_settings({"JAZZ_HOME": str(home)}).file.plugins == ()
    assert load_settings({"JAZZ_HOME": str(home), "JAZZ_CONFIG": "jazz.toml"}).file.plugins == ("shop_tools",)
    with pytest.raises(ConfigError, match=r"cannot read .*missing\.toml"):
        load_settings({"JAZZ_HOME": str(home), "JAZZ_CONFIG": "missing.toml"})


def test_the_default_model(home):
    assert load(home, CLEAN, JAZZ_MODEL="ollama_chat/qwen3").default_model() == ("ollama_chat/qwen3", None)
    model, notice = load(home, "", OPENAI_API_KEY="k", ANTHROPIC_API_KEY="").default_model()
    assert model.startswith("openai/") and model in notice and "OPENAI_API_KEY" in notice
    with pytest.raises(ConfigError, match=r"ANTHROPIC_API_KEY.*JAZZ_MODEL"):
        load(home, "").default_model()


def test_secrets_are_hidden_in_whatever_form_they_are_given(home):
    (home / "jazz.toml").write_text(
        '[archive]\nurl = "postgresql://jazz@db/jazz?password=in-the-query-1"\n'
        '[deliver.shop]\nurl = "https://shop.example.com"\nsecret_env = "SHOP"\n'
    )
    env = {"JAZZ_HOME": str(home), "SHOP": "whsec_theoldone1 whsec_thenewone2", "PGPASSWORD": "no-underscore-3"}
    said = "in-the-query-1, whsec_theoldone1, whsec_thenewone2, no-underscore-3"
    assert load_settings(env).redact(said) == ", ".join(["[redacted]"] * 4)
