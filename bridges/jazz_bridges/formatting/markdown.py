"""Turns a model's Markdown into spans. Headings, lists and tables, which chats cannot show, are laid out as text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from jazz_bridges.formatting.spans import Span, Style, merge_alike, text_of

MAX_NESTING = 20
MAX_COLUMN_WIDTH = 40  # A longer cell is shown whole, but the others are not padded to match it.
_STYLES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike", "heading": "bold"}
#: Links with other schemes, such as tg:// and slack://, can mention people and start actions.
_SAFE_LINK = re.compile(r"(https?://[^/\s]|mailto:)\S{0,1000}", re.IGNORECASE)


def from_markdown(text: str) -> list[Span]:
    """Parse Markdown. Wherever the parser would drop some of the text, the source is shown as it is."""
    tokens = _parser().parse(text)
    if _is_nested_too_deeply(tokens):
        return [Span(text)]
    _keep_source_of_ragged_tables(tokens, text)
    spans = list(_blocks(Node(tokens).children, "\n\n", ""))
    return merge_alike(spans) if text_of(spans).strip() else [Span(text)]


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("gfm-like", {"html": False, "maxNesting": MAX_NESTING})
    parser.disable("reference")  # A list of sources that no link refers to would vanish.
    assert parser.linkify
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # A name such as main.py is not an address.
    parser.normalizeLinkText = lambda link: link  # type: ignore[method-assign]
    return parser


def _is_nested_too_deeply(tokens: Sequence[Token]) -> bool:
    with_children = (token for block in tokens for token in (block, *(block.children or ())))
    return any(token.level >= MAX_NESTING - 1 for token in with_children)


def _keep_source_of_ragged_tables(tokens: Sequence[Token], text: str) -> None:
    """The parser drops the cells that a row has beyond those of the header, so such a table carries its source."""
    lines = re.split(r"\r\n?|\n", text)
    for token in tokens:
        if token.type == "table_open" and token.map:
            start, end = token.map
            rows = lines[start:end]
            dividers = [len(re.findall(r"(?<!\\)\|", row.strip(" >").strip("|"))) for row in rows]
            if max(dividers) > dividers[0]:
                token.meta["source"] = "\n".join(rows)


def _blocks(nodes: Sequence[Node], separator: str, indent: str) -> Iterator[Span]:
    for index, node in enumerate(nodes):
        yield Span(separator + indent if index else "")
        yield from _block(node, indent)


def _block(node: Node, indent: str) -> Iterator[Span]:
    match node.type:
        case "fence" | "code_block":
            language = re.match(r"[\w+#-]{0,30}", node.info.strip(), re.ASCII)
            yield Span(node.content.removesuffix("\n"), block="pre", language=language[0] if language else "")
        case "bullet_list" | "ordered_list":
            yield from _list(node, indent)
        case "blockquote":
            yield from (span._replace(block=span.block or "quote") for span in _blocks(node.children, "\n\n", ""))
        case "table":
            yield Span(node.meta.get("source") or _table(node), block="pre")
        case "hr":
            yield Span("———")
        case _:
            yield from _inline(node, Span(""))


def _list(node: Node, indent: str) -> Iterator[Span]:
    first_number = int(node.attrs.get("start", 1))
    for index, item in enumerate(node.children):
        line_break = f"\n{indent}" if index else ""
        bullet = f"{first_number + index}." if node.type == "ordered_list" else "•"
        yield Span(f"{line_break}{bullet} ")
        yield from _blocks(item.children, "\n", indent + "   ")


def _inline(node: Node, outer: Span) -> Iterator[Span]:
    """Yield the spans of an inline node. `outer` has the formatting of the nodes around it."""
    match node.type:
        case "text":
            yield outer._replace(text=node.content)
        case "code_inline":
            yield outer._replace(text=node.content, styles=() if outer.href else ("code",))
        case "softbreak" | "hardbreak":
            yield outer._replace(text="\n")
        case "link" | "image":
            yield from _link(node, outer)
        case _:
            style = _STYLES.get(node.type)
            if style and style not in outer.styles:
                outer = outer._replace(styles=(*outer.styles, style))
            for child in node.children:
                yield from _inline(child, outer)


def _link(node: Node, outer: Span) -> Iterator[Span]:
    """A target that is not safe to link to is written out after the label."""
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    linked = outer._replace(href=target if _SAFE_LINK.fullmatch(target) else None)
    label = [span for child in node.children for span in _inline(child, linked)]
    if not text_of(label).strip():
        label = [linked._replace(text=target)]
    yield from label
    if target and not linked.href and text_of(label) != target:
        yield outer._replace(text=f" ({target})")


def _table(table: Node) -> str:
    rows = [[_cell(cell) for cell in row.children] for section in table.children for row in section.children]
    widths = [min(max(map(len, column)), MAX_COLUMN_WIDTH) for column in zip_longest(*rows, fillvalue="")]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(" | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cell(cell: Node) -> str:
    """A table is shown as a block of code, which cannot hold a link, so a link's address is written out."""
    text = ""
    for span in _inline(cell, Span("")):
        text += span.text
        if span.href and span.href != span.text:
            text += f" ({span.href})"
    return text
