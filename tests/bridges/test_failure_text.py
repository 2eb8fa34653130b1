"""What a chat is told of a failure."""

import re

from jazz_bridges import failure_text
from jazz_bridges.formatting.spans import text_of

from support import ROOT


def test_every_documented_error_code_is_told_in_words_with_a_next_step():
    table = (ROOT / "docs/cli.md").read_text().partition("| `errorCode` |")[2].partition("\n\n")[0]
    codes = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.splitlines()[2:]))
    assert set(failure_text.FAILURES) < set(codes)
    for code in codes:
        ending = {"status": "failed", "errorCode": code, "error": "{no} such luck"}
        what, advice = text_of(failure_text.notice(ending, None, "!")).split(". ", 1)
        assert "_" not in what + advice and "{prefix}" not in advice and advice.endswith(".")
