import os

import pytest

from jazz_workers import ToolError
from jazz_workers.tools.builtin.files import matching

from support.documents import make_files


def test_searches_skip_links_credentials_caches_and_what_is_not_text(bench, workspace):
    files = {"a.txt": "one\nneedle", "sub/b.py": "Needle", "bin": b"needle\0", ".env": "needle", ".git/x": "needle"}
    make_files(workspace, files | {".ssh/key": "needle", "node_modules/m.js": "needle", "../out/c": "needle"})
    (workspace / "link").symlink_to(workspace.parent / "out")
    (workspace / "file-link").symlink_to(workspace.parent / "out" / "c")
    os.mkfifo(workspace / "pipe")
    assert (
        bench("grep", pattern="needle")
        == "a.txt:2:needle\n[2 not searched, as binary, unreadable or over 20 MB: bin, pipe]"
    )
    assert bench("grep", pattern="n.+e$", ignore_case=True, glob="*.py") == "sub/b.py:1:Needle"
    assert bench("grep", pattern="one", path="a.txt") == "a.txt:1:one"
    assert bench("find", pattern="*").split() == ["a.txt", "bin", "pipe", "sub/b.py"]
    assert bench("find", pattern="**/b.py") == bench("find", pattern="sub/**/*.py") == "sub/b.py"


def test_searches_are_bounded(bench, workspace, monkeypatch):
    make_files(workspace, {"many": "hit\n" * 500, "slow": "a" * 5000 + "!", "wide": "x" * 9000 + "gem" + "x" * 9000})
    assert bench("grep", pattern="hit").splitlines()[200:] == ["[stopped after 200 matches: narrow the search]"]
    assert "gem" in (wide := bench("grep", pattern="gem")) and len(wide) < 320
    assert "not a regular expression" in bench("grep", pattern="(")
    assert "more than 1,000 patterns" in bench("find", pattern="{1..9999999999}")
    monkeypatch.setattr(matching, "MATCH_TIMEOUT_S", 0.05)
    with pytest.raises(ToolError, match="took too long"):
        matching.FileSearch(bench.ctx.files, workspace / "slow").lines(r"^(a|aa)+\1(a|aa)+$", 1, ignore_case=False)


def test_grep_takes_look_around_back_references_and_letters_of_any_script(bench, workspace):
    make_files(workspace, {"f": "un café café\nun thé\n"})
    assert bench("grep", pattern=r"(?<=un )(\w+) \1\b") == "f:1:un café café"


def test_globs_mean_what_they_do_in_a_shell(bench, workspace):
    make_files(workspace, dict.fromkeys(["src/a.py", "src/b.ts", "src/deep/c.py", "d.md"], ""))
    assert bench("find", pattern="*.{py,ts}").split() == ["src/a.py", "src/b.ts", "src/deep/c.py"]
    assert bench("find", pattern="src/*.py") == "src/a.py"


def test_searches_heed_ignore_files(bench, workspace):
    files = {".gitignore": "*.log\r\nbuild/\n!\n", "sub/.ignore": "!keep.log\n/local"}
    for name in ("a.py", "a.log", "build/out.py", "build/x.log", "sub/keep.log", "sub/local", "sub/deep/local", *files):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(files.get(name, "heron"))
    assert bench("grep", pattern="heron").replace(":1:heron", "").split() == ["a.py", "sub/keep.log", "sub/deep/local"]
    assert bench("find", pattern="*", path="build").split() == ["build/out.py", "build/x.log"]
    assert len(bench("find", pattern="*.log", include_ignored=True).split()) == 3


def test_an_ignore_line_that_cannot_be_used_is_logged_and_the_others_hold(bench, workspace, caplog):
    name = "a" * 80 + ".txt"
    make_files(workspace, {".gitignore": "*a" * 12 + ".csv\n[z-a]\n*.log\n", name: "", "b.log": ""})
    (workspace / ".ignore").write_bytes(b"caf\xe9\n\0\nmy file.txt\n")
    make_files(workspace, {"my file.txt": "", "a" * 80 + ".csv": ""})
    assert bench("find", pattern="*.{txt,log,csv}") == name
    assert "line 2" in caplog.text


def test_grep_shows_lines_around_its_matches_and_names_files_that_are_not_utf_8(bench, workspace):
    make_files(workspace, {"f": "a\nx\nb\nc\nd\nx\nx\n", "old": b"caf\xe9"})
    assert bench("grep", pattern="x", context_lines=1).splitlines() == [
        *("f-1-a", "f:2:x", "f-3-b", "--", "f-5-d", "f:6:x", "f:7:x"),
        "[1 not UTF-8, so only their ASCII could match: old]",
    ]
