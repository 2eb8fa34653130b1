"""A reader that is given its files by `find`, as in `find src -name '*.py' | xargs grep -l Basket`."""

from dataclasses import replace

from jazz_workers.tools.builtin.shell.gate.find_output import feeding_find, is_safe_to_read
from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.read_only import NotReadOnly, check_reader
from jazz_workers.tools.builtin.shell.gate.syntax import Part
from jazz_workers.tools.builtin.shell.gate.words import has_flag, texts
from jazz_workers.tools.builtin.shell.gate.wrappers import split_prefix

#: Whatever further operands these get, they only read them.
_READERS = {"grep", "egrep", "fgrep", "cat", "head", "wc"}


def reads_what_find_lists(part: Part, places: Places) -> bool:
    """Return whether a command is an `xargs` or a `find -exec` that only reads, inside the workspace."""
    said = texts(part.words)
    if said[:1] == ["xargs"]:
        flags, command = split_prefix(part)
        find = feeding_find(part, flags)
        if not find or any(text.startswith("-I") for text in texts(flags)):
            return False
        is_unsplit = find is part.piped_from and texts(find.words[-1:]) == ["-print0"] and has_flag(flags, "0", "null")
        return _only_reads(find, replace(part, words=command), places, is_split=not is_unsplit)
    if said[:1] == ["find"] and "-exec" in said and said[-2:] in (["{}", "+"], ["{}", ";"]):
        at = said.index("-exec")
        if any("{}" in text or text in (";", "+") for text in said[at:-2]):
            return False
        find = replace(part, words=part.words[:at])
        return _only_reads(find, replace(part, words=part.words[at + 1 : -2]), places, is_split=False)
    return False


def _only_reads(find: Part, reader: Part, places: Places, *, is_split: bool) -> bool:
    if not reader.words or reader.words[0].text not in _READERS:
        return False
    try:
        check_reader(find, places)
        check_reader(reader, places)  # If nothing is found, xargs runs it with no file, and `grep -r` searches here.
    except NotReadOnly:
        return False
    is_recursive = has_flag(reader.arguments, "r", "recursive")
    return is_safe_to_read(find, places, is_split=is_split, is_recursive=is_recursive)
