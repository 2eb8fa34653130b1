"""What a person types while a run works. It must neither answer a question that they had yet to see, nor be lost."""

from prompt_toolkit.input import Input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.keys import Keys

_kept: list[str] = []  # A process has one terminal.


def set_aside(terminal: Input) -> None:
    """Take all that has been typed so far out of the terminal, even an unfinished line."""
    keys = get_typeahead(terminal)
    with terminal.raw_mode():
        while waiting := terminal.read_keys():
            keys += waiting
        keys += terminal.flush_keys()
    for press in keys:
        if press.key in (Keys.Enter, Keys.ControlJ):
            _kept.append("\n")
        elif press.key == Keys.BracketedPaste or not isinstance(press.key, Keys):
            _kept.append(press.data)


def take() -> str:
    """Return what has been set aside, once."""
    text = "".join(_kept).strip()
    _kept.clear()
    return text
