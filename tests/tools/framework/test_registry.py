import sys

import pytest

from jazz_workers import ConfigError
from jazz_workers.config.settings import load_settings
from jazz_workers.tools.framework.registry import load_code


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("absent", None, "cannot find the plugin 'absent'"),
        ("raising", "\nimport not_installed", r"raising\.py, line 2\): ModuleNotFoundError"),
        ("garbled", "def (", r"SyntaxError.*garbled\.py, line 1"),
        ("empty", "", "has no @tool function"),
        ("twin", "from jazz_workers import tool\n@tool\ndef grep(): ...", "two tools are named grep"),
    ],
)
def test_a_bad_plugin_is_named(home, monkeypatch, name, source, message):
    monkeypatch.setattr("sys.path", list(sys.path))
    (home / "plugins").mkdir()
    if source is not None:
        (home / "plugins" / f"{name}.py").write_text(source)
    (home / "jazz.toml").write_text(f'plugins = ["{name}"]')
    with pytest.raises(ConfigError, match=message):
        load_code(load_settings({"JAZZ_HOME": str(home)}))
