import datetime
import io
import os

import pytest

from support.documents import make_files, pdf_of


def test_reading(bench, workspace):
    make_files(workspace, {"f": "a\nb\nc\n", "empty": "", "bin": b"\0\1", "sub/x": "", "old": b"caf\xe9"})
    os.mkfifo(workspace / "pipe")
    assert bench("read_file", path="f") == bench("read_file", path=str(workspace / "f")) == "a\nb\nc\n"
    assert bench("read_file", path="f", start_line=2, max_lines=1) == "b\n[lines 2 to 2 of 3]"
    assert bench("read_file", path="f", start_line=3, line_numbers=True) == "3\tc\n[lines 3 to 3 of 3]"
    assert all(
        "not an encoding" in bench("read_file", path="f", encoding=name) for name in ("ansi", "zlib", "punycode")
    )
    assert bench("ls").splitlines() == ["bin 2", "empty 0", "f 6", "old 4", "pipe 0", "sub/"]
    for path, said in {
        "empty": "is empty",
        "bin": "binary",
        "sub": "folder",
        "pipe": "regular",
        "no": "does not exist",
    }.items():
        assert said in bench("read_file", path=path)
    with (workspace / "huge").open("wb") as huge:
        huge.truncate(21 * 2**20)
    assert "up to 20 MB" in bench("read_file", path="huge")


def test_a_pdf_is_read_by_pages(bench, workspace):
    (workspace / "a.pdf").write_bytes(pdf_of("First page", "", "Third page"))
    (workspace / "b.pdf").write_text("not one")
    assert (
        bench("read_pdf", path="a.pdf", first_page=2)
        == "[page 2 of 3]\n(no text: it may be a scan)\n\n[page 3 of 3]\nThird page"
    )
    assert "only 3 pages" in bench("read_pdf", path="a.pdf", first_page=4) and "not a PDF" in bench(
        "read_pdf", path="b.pdf"
    )


@pytest.mark.parametrize(
    ("saved", "asked", "offered"),
    [
        ("Shot at 9.41\u202fAM.png", "Shot at 9.41 AM.png", r"Shot at 9.41\u202fAM.png"),
        ("re\u0301sume\u0301.txt", "resume.txt", r"re\u0301sume\u0301.txt"),
        ("Sources/main.py", "Source/main.py", "Sources/main.py"),
    ],
)
def test_a_name_that_is_not_found_offers_its_look_alikes(bench, workspace, saved, asked, offered):
    make_files(workspace, {saved: "x", "unlike.txt": "x"})
    for said in (bench("read_file", path=asked), bench("edit_file", path=asked, old_text="x", new_text="y")):
        assert said == f'Error: {asked} does not exist; did you mean "{offered}"?'


@pytest.mark.slow
def test_documents_are_read_as_text(bench, workspace):
    import docx
    import openpyxl

    lease = docx.Document()
    lease.add_heading("Lease")
    lease.add_paragraph("Notice is 90 days, says René.")
    for cell, text in zip(lease.add_table(2, 2)._cells, ["Item", "Rent", "Flat", "900"], strict=True):
        cell.text = text
    lease.save(workspace / "lease.DOCX")
    book = openpyxl.Workbook()
    book.active.title = "Bills"
    book.active["B2"], book.active["C2"], book.active["D2"] = "Gas, winter", 3, datetime.date(2030, 1, 2)
    book.save(workspace / "bills.xlsx")
    make_files(
        workspace,
        {"a.pdf": pdf_of("One page"), "export.xls": "a\tb", "cut.xlsx": b"PK\x03\x04", "cut.docx": b"PK\x03\x04"},
    )

    expected = "# Lease\n\nNotice is 90 days, says René.\n\n| Item | Rent |\n| --- | --- |\n| Flat | 900 |"
    assert bench("read_file", path="lease.DOCX") == expected
    assert bench("read_file", path="bills.xlsx") == '[sheet Bills: 2 rows]\n,,,\n,"Gas, winter",3,2030-01-02\n'
    assert bench("read_file", path="a.pdf") == "[page 1 of 1]\nOne page"
    assert bench("read_file", path="export.xls") == "a\tb"
    assert all("that can be read" in bench("read_file", path=name) for name in ("cut.xlsx", "cut.docx"))


def test_a_large_image_is_scaled_down_and_turned_upright():
    from PIL import Image

    from jazz_workers.tools.builtin.files.documents import scaled_down

    photo = Image.new("RGB", (4000, 1000))
    exif = photo.getexif()
    exif[0x0112] = 6  # The camera was held upright.
    photo.save(saved := io.BytesIO(), "JPEG", exif=exif)
    assert Image.open(io.BytesIO(scaled_down(saved.getvalue()))).size == (500, 2000)
