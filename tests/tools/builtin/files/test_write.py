import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jazz_workers.tools.builtin.files import text_changes
from jazz_workers.tools.builtin.files.diff import LINE_END
from jazz_workers.tools.builtin.files.write import edit_file, write_file

from support.documents import make_files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_and_a_rewrite_keep_the_encoding_the_line_ends_and_the_mode(bench, workspace, encoding, newline):
    def saved(text):
        return ("\ufeff" * (encoding == "utf-16-be") + text.replace("\n", newline)).encode(encoding)

    make_files(workspace, {"f": saved("één\ntwo\nthree\n")})
    (workspace / "f").chmod(0o751)
    assert bench("read_file", path="f") == "één\ntwo\nthree\n"
    assert bench("edit_file", path="f", old_text="één\ntwo", new_text="1\n2\n2½") == "Edited f."
    assert (workspace / "f").read_bytes() == saved("1\n2\n2½\nthree\n")
    bench("write_file", path="f", content="vier\nvijf½\n")
    assert (workspace / "f").read_bytes() == saved("vier\nvijf½\n")
    assert (workspace / "f").stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize(("encoding", "town"), [("cp1252", "Besançon"), ("cp932", "札幌表")])
def test_a_legacy_encoding_must_be_named_and_is_then_kept(bench, workspace, encoding, town):
    make_files(workspace, {"f": f"town\r\n{town}\r\n".encode(encoding)})
    assert "not UTF-8 in line 2" in bench("read_file", path="f")
    assert "give its `encoding`" in bench("write_file", path="f", content=town)
    assert "has no '🎷'" in bench("write_file", path="f", content="🎷", encoding=encoding)
    text = bench("read_file", path="f", encoding=encoding)
    bench("write_file", path="f", content=text + "Lyon\n", encoding=encoding)
    bench("edit_file", path="f", old_text=town, new_text=town * 2, encoding=encoding)
    assert (workspace / "f").read_bytes() == f"town\r\n{town}{town}\r\nLyon\r\n".encode(encoding)


@pytest.mark.parametrize("content", [b"PK\x03\x04\0\0", b"%PDF-1.4\nplain"])
def test_text_is_not_written_over_a_document(bench, workspace, content):
    make_files(workspace, {"f": content})
    assert "would destroy it" in bench("write_file", path="f", content="what was read")
    assert (workspace / "f").read_bytes() == content


def test_an_edit_must_be_unambiguous(bench, workspace):
    make_files(workspace, {"f": b"x \xff x"})
    assert "2 times" in bench("edit_file", path="f", old_text="x", new_text="y")
    assert "is not in f" in bench("edit_file", path="f", old_text="z", new_text="y")
    assert "does not exist" in bench("edit_file", path="g", old_text="z", new_text="y")
    bench("edit_file", path="f", old_text="x", new_text="y", replace_all=True)
    assert (workspace / "f").read_bytes() == b"y \xff y"


def test_a_repeated_write_knows_whether_it_happened(bench, workspace):
    make_files(workspace, {"f": "end"})
    _, act = bench.propose("edit_file", path="f", old_text="end", new_text="more end")
    assert act() == act() == "Edited f."
    assert (workspace / "f").read_text() == "more end"
    (workspace / "f").write_text("someone else's end")
    assert "left alone" in act() and (workspace / "f").read_text() == "someone else's end"


def test_a_write_makes_its_folders_and_leaves_no_draft(bench, workspace):
    assert bench("write_file", path="a/b/c.txt", content="é") == "Wrote 2 bytes to a/b/c.txt."
    assert [path.name for path in (workspace / "a/b").iterdir()] == ["c.txt"]


def test_an_edit_matches_what_read_file_showed_and_never_mixes_encodings(bench, workspace):
    make_files(workspace, {"mixed": b"a\r\nb\nc\rd", "latin": b"caf\xe9 x"})
    bench("edit_file", path="mixed", old_text=bench("read_file", path="mixed"), new_text="1\n2")
    assert (workspace / "mixed").read_bytes() == b"1\r\n2"
    assert "not UTF-8" in bench("edit_file", path="latin", old_text="x", new_text="é")


TEXTS = st.text("ab\r\n", max_size=12)


@given(TEXTS, TEXTS.filter(bool))
def test_a_line_end_in_the_old_text_matches_one_of_any_kind(text, old):
    pattern = LINE_END.pattern.join(map(re.escape, LINE_END.split(old)))
    assert text_changes._replace_across_line_ends(text, text_changes._with_lf(old), "X") == re.sub(pattern, "X", text)


def test_an_edit_takes_linear_time_and_never_builds_a_result_that_is_too_large(bench, workspace):
    make_files(workspace, {"f": "a\r\n" * 400_000})
    assert "is not in f" in bench("edit_file", path="f", old_text="a\n" * 200_000 + "b", new_text="")
    assert "up to 20 MB" in bench("edit_file", path="f", old_text="a", new_text="b" * 10**6, replace_all=True)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write_file", {"path": "sub/new", "content": "x"}),
        ("mkdir", {"path": "sub/deep"}),
        ("cp", {"path": "f", "to": "sub/g"}),
        ("mv", {"path": "f", "to": "sub/g"}),
        ("execute_command", {"command": "mkdir sub"}),
    ],
)
def test_a_workspace_that_has_vanished_is_not_made_anew(bench, workspace, name, arguments):
    make_files(workspace, {"f": "x"})
    _, act = bench.propose(name, **arguments)
    shutil.rmtree(workspace)
    assert "no longer exists" in act() and "no longer exists" in bench(name, **arguments)
    assert not workspace.exists()


def test_a_preview_says_what_a_diff_cannot_show(bench, workspace):
    make_files(workspace, {"f": b"a\r\nb\r\n", "long": "x\n" * 9000 + "old\n" + "x\n" * 9000})
    assert write_file.preview({"path": "f", "content": "a\nb", "encoding": None}, bench.ctx).splitlines() == [
        "Also: a final line end becomes no final line end",
    ]
    arguments = {"path": "long", "old_text": "old", "new_text": "new", "replace_all": False, "encoding": None}
    assert edit_file.preview(arguments, bench.ctx).splitlines()[2:] == ["@@ -9001,1 +9001,1 @@", "-old", "+new"]
