"""What a model can take in of a document, an image or a web page. Only a bounded process loads the parsers."""

import csv
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from xml.parsers.expat import ExpatError

from jazz_workers.config.extras import require
from jazz_workers.core.image_formats import media_type_of
from jazz_workers.errors import ConfigError, ToolError

MAX_DOCUMENT_CPU_S = 60
MAX_PAGES_AT_ONCE = 100
MAX_IMAGE_SIDE = 2000  # Providers scale a larger one down themselves.
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # A newer document that has a password begins like this too.


def is_image(path: Path, data: bytes) -> bool:
    return bool(media_type_of(data)) or path.suffix.lower() in (".avif", ".bmp", ".ico", ".tif", ".tiff")


def converter_for(path: Path, data: bytes) -> Callable[[bytes], str] | None:
    """Return the function that gives a document's text. What is called `.xls` is often plain text, and gets none."""
    suffix = path.suffix.lower()
    if data.startswith(b"%PDF-"):
        return _first_pages
    if not data.startswith((_ZIP, _OLD_OFFICE)):
        return None
    if suffix in (".doc", ".docx", ".docm", ".dotx"):
        return _word_text
    return _spreadsheet_text if suffix in (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods") else None


def scaled_down(data: bytes) -> bytes:
    """Return an image as a JPEG that every provider takes, upright and on white."""
    _require_parsers("a large or unusual image")
    from PIL import Image, ImageOps

    try:
        with Image.open(io.BytesIO(data)) as image:
            image.thumbnail((MAX_IMAGE_SIDE, MAX_IMAGE_SIDE))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise ToolError("that image is damaged, too large, or in a format that cannot be read") from error
    result = io.BytesIO()
    Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB").save(
        result, "JPEG", quality=85
    )
    return result.getvalue()


def _word_text(data: bytes) -> str:
    """Return a Word document as Markdown, with its tables and footnotes and without its pictures."""
    if not data.startswith(_ZIP):
        raise ToolError("that Word document has a password or the old format: it must be saved as a plain .docx")
    _require_parsers("a Word document")
    import mammoth
    from markdownify import markdownify

    no_pictures = mammoth.images.img_element(lambda _: {"src": "picture"})
    try:
        page = mammoth.convert_to_html(io.BytesIO(data), convert_image=no_pictures).value
    except (zipfile.BadZipFile, OSError, ExpatError) as error:
        raise ToolError(f"that is not a Word document that can be read: {error}") from error
    return markdownify(page, heading_style="ATX", table_infer_header=True, escape_underscores=False).strip()


def _spreadsheet_text(data: bytes) -> str:
    """Return each sheet's values as CSV that begins at the cell A1, under a heading with the sheet's name."""
    _require_parsers("a spreadsheet")
    from python_calamine import CalamineError, CalamineWorkbook

    text = io.StringIO()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            text.write(f"[sheet {name}: {len(rows)} rows]\n")
            csv.writer(text, lineterminator="\n").writerows([_cell_text(cell) for cell in row] for row in rows)
    except CalamineError as error:
        raise ToolError(f"that is not a spreadsheet that can be read: {error}") from error
    return text.getvalue()


def _cell_text(cell: object) -> str:
    """Write a number with the 15 digits that a spreadsheet shows, so that 3 is not 3.0."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _first_pages(data: bytes) -> str:
    text = pdf_text(data, 1, MAX_PAGES_AT_ONCE)
    has_more = f"[page {MAX_PAGES_AT_ONCE} of " in text and f" of {MAX_PAGES_AT_ONCE}]" not in text
    return f"{text}\n[read_pdf reads the later pages.]" if has_more else text


def _require_parsers(what: str) -> None:
    try:
        require("documents", f"reading {what}")
    except ConfigError as error:
        raise ToolError(str(error)) from None


def pdf_text(data: bytes, first_page: int, max_pages: int) -> str:
    """Return the text of some pages of a PDF, each under a heading with its number."""
    import pypdf

    texts = []
    try:
        pages = pypdf.PdfReader(io.BytesIO(data)).pages
        if first_page > len(pages):
            raise ToolError(f"that PDF has only {len(pages)} pages")
        for number in range(first_page, min(len(pages), first_page + max_pages - 1) + 1):
            text = pages[number - 1].extract_text().strip()
            texts.append(f"[page {number} of {len(pages)}]\n{text or '(no text: it may be a scan)'}")
    except pypdf.errors.FileNotDecryptedError:
        raise ToolError("that PDF needs a password") from None
    except (pypdf.errors.PyPdfError, pypdf.errors.DependencyError) as error:
        raise ToolError(f"that is not a PDF that can be read: {error}") from error
    return "\n\n".join(texts)


def html_text(page: str | bytes, url: str) -> str:
    """Return the main text of a web page as Markdown."""
    import trafilatura

    text = trafilatura.extract(page, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return text or trafilatura.html2txt(page) or "The page has no text; it may need JavaScript."
