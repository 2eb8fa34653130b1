"""What a `find` lists, for judging the command that `xargs` or `-exec` gives those names to."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice, pairwise
from pathlib import Path

from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.syntax import Part
from jazz_workers.tools.builtin.shell.gate.words import UNKNOWN, Word, texts

MAX_WALKED = 100_000
_PRINTS_OTHER_TEXT = {"-printf", "-fprintf", "-fprint", "-fprint0", "-ls", "-fls", "-exec", "-execdir", "-ok", "-okdir"}
_WIDENS_A_TEST = {"-o", "-or", ",", "!", "-not", "("}
#: These only drop lines or change their order.
_FILTER = re.compile(r"sort( -[ru]+)?|uniq|(head|tail)( -(n ?)?\d+)?|e?grep( -[viEF]+)* [^-\s]\S*")
_SPLITS = re.compile(r"""[\s'"\\]""")
_FLAGS_OF_XARGS = re.compile(r"( (-[0r]+|--null|--no-run-if-empty|-[nPL] ?\d+|-I ?\S+))*")


def starting_points(find: Part) -> list[Word]:
    """Return the paths under which a `find` searches. One that follows links may get anywhere."""
    words = find.arguments
    if {"-L", "-follow", "-files0-from"} & {*texts(words)}:
        return [UNKNOWN]
    while words and re.fullmatch(r"-([HPEXdsxf-]+|D|O\d*)", words[0].text):
        words = words[2 if words[0].text == "-D" else 1 :]
    end = next((n for n, word in enumerate(words) if word.text[:1] in "-(!"), len(words))
    return words[:end] or [Word(".")]


def feeding_find(xargs: Part, flags: list[Word]) -> Part | None:
    """Return the `find` whose names, and nothing else, an `xargs` with these flags is given."""
    if xargs.reads or xargs.texts or not _FLAGS_OF_XARGS.fullmatch("".join(f" {text}" for text in texts(flags))):
        return None
    source = xargs.piped_from
    while source and not source.reads and _FILTER.fullmatch(" ".join(texts(source.words))):
        if any(word.pattern or not word.known for word in source.words):
            return None
        source = source.piped_from
    if source and texts(source.words[:1]) == ["find"] and not _PRINTS_OTHER_TEXT & {*texts(source.words)}:
        return source
    return None


def is_safe_to_read(find: Part, places: Places, *, is_split: bool, is_recursive: bool) -> bool:
    """Return whether all that a `find` may list is in the workspace, and none of it is protected.

    With `is_split`, the names pass through `xargs`, which cuts them at blanks and takes quotes out of them.
    """
    wanted = "*" if is_recursive else _required_name(find)
    for word in starting_points(find):
        if not places.is_inside(word) or (is_split and (word.pattern or _SPLITS.search(word.text))):
            return False
        for top in places.paths(word) or ():
            found = list(islice(_walk(top), MAX_WALKED + 1))
            listed = [path for path in found if fnmatchcase(path.rpartition("/")[2].lower(), wanted)]
            if len(found) > MAX_WALKED or not all(_is_open_to_read(Path(path), places) for path in [str(top), *listed]):
                return False
            if is_split and any(_SPLITS.search(path.removeprefix(str(top))) for path in listed):
                return False
    return True


def _required_name(find: Part) -> str:
    """Return a glob, in lower case, that each listed name must match."""
    said = texts(find.arguments)
    tests = said[: next((at for at, text in enumerate(said) if text.startswith(("-print", "-exec"))), len(said))]
    names = [value for flag, value in pairwise(tests) if flag in ("-name", "-iname")]
    is_plain = names and re.fullmatch(r"[\w.*-]+", names[0], re.ASCII) and not names[0].startswith("-")
    has_a_flag_as_value = any(a.startswith("-") and b in ("-name", "-iname") for a, b in pairwise(tests))
    return names[0].lower() if is_plain and not has_a_flag_as_value and not _WIDENS_A_TEST & {*said} else "*"


def _walk(top: Path) -> Iterator[str]:
    yield str(top)
    for folder, subfolders, files in os.walk(top):
        yield from (f"{folder}/{name}" for name in subfolders + files)


def _is_open_to_read(path: Path, places: Places) -> bool:
    workspace = places.workspace
    if not path.is_symlink():
        return not workspace.is_protected(path)
    target = workspace.locate(str(path))
    is_inside = target.is_relative_to(workspace.root)
    return is_inside and not (workspace.is_protected(path) or workspace.may_hold_protected(target))
