from hypothesis import given
from hypothesis import strategies as st

from jazz_workers.tools.builtin.shell.output import Output

PRINTED = (
    b"\x1b]0;title\x07\x1b[1;32mready\x1b[0m\r\n\r\x1b[K10%\r\x1b[K55%\x1b[1G100%\ncaf\xc3\xa9 \x1b(B\x1b[?25lend\r"
)


@given(st.sets(st.integers(0, len(PRINTED))))
def test_only_the_last_frame_is_kept_wherever_the_reads_fall(cuts):
    output = Output()
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        output.add(PRINTED[start:end])
    assert output.take() == "ready\r\n100%\ncafé end\n[Left out: 2 lines that a carriage return had overwritten.]"
    assert output.take() == ""
