"""Commands that only read: known programs, with known flags, on paths in the workspace."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.syntax import Part
from jazz_workers.tools.builtin.shell.gate.words import Word, has_flag, texts

_ANY = 10**6


class NotReadOnly(Exception):
    """A command is not known to only read. The message says why."""


class Reader(NamedTuple):
    """The flags and operands with which a program is known to only read."""

    flags: str = ""  # as for getopt, where a colon marks a value; # allows a number, as in `head -5`
    names: str = ""  # long flags, with = if they take a value
    leading: int = 0  # how many of the first operands are not paths, such as a pattern
    max_operands: int = _ANY  # a further one might be written to
    contents: bool = True  # it shows what is in files, and not only their names


_TEXT_ONLY = _ANY
_GREP = Reader(
    "EFGPivwxcLlonHhsqrIazZbe:m:A:B:C:",
    "ignore-case invert-match word-regexp line-regexp count files-with-matches files-without-match only-matching "
    "quiet line-number recursive extended-regexp fixed-strings perl-regexp no-filename with-filename color "
    "max-count= include= exclude= exclude-dir= context= before-context= after-context= regexp=",
    leading=1,
)
_HEAD = Reader("qvn:c:#", "lines= bytes= quiet")
READERS = {
    "ls": Reader(
        "1aAbBcCdFfgGhiklmnopqQrRsStuUvxX",
        "all almost-all human-readable recursive reverse color group-directories-first sort= time-style=",
        contents=False,
    ),
    "cat": Reader("AbeEnstTuv", "number show-all"),
    "head": _HEAD,
    "tail": _HEAD,
    "wc": Reader("clLmw", "bytes chars lines words"),
    "nl": Reader("b:n:s:v:w:"),
    "tac": Reader(),
    "rev": Reader(),
    "cut": Reader("sb:c:d:f:", "complement delimiter= fields= characters="),
    "paste": Reader("sd:"),
    "column": Reader("ts:"),
    "comm": Reader("123"),
    "sort": Reader(
        "bdfghMnrsuVzck:t:", "numeric-sort reverse unique human-numeric-sort version-sort key= field-separator="
    ),
    "uniq": Reader("cdiuf:s:w:", "count repeated unique ignore-case", max_operands=1),
    "tr": Reader("cds", leading=_TEXT_ONLY),
    "diff": Reader("abBiqsuwyU:", "brief unified side-by-side ignore-all-space color"),
    "cmp": Reader("ls"),
    "od": Reader("bcdxA:t:N:j:"),
    "strings": Reader("an:"),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "cksum"), Reader()),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    "rg": Reader(
        "FivwxclonNHsSUqe:m:A:B:C:g:t:T:",
        _GREP.names + " files glob= type= smart-case no-heading heading json",
        leading=1,
    ),
    "jq": Reader("cjnrsReSaM", "raw-output compact-output slurp null-input sort-keys exit-status tab", leading=1),
    "sed": Reader("nErsz", "quiet regexp-extended", leading=1),
    "stat": Reader("Lc:", "format=", contents=False),
    "file": Reader("biL", "brief mime mime-type"),
    "du": Reader("achksxmd:", "summarize human-readable max-depth= exclude=", contents=False),
    "df": Reader("hikPT", contents=False),
    "tree": Reader("adfFhisCL:I:P:", "dirsfirst gitignore noreport", contents=False),
    "realpath": Reader("em", contents=False),
    "readlink": Reader("efm", contents=False),
    "cd": Reader(max_operands=1, contents=False),
    "test": Reader("defrswxL", max_operands=1, contents=False),
    "date": Reader("uRI", "utc iso-8601", leading=1, max_operands=1),
    "printf": Reader(leading=_TEXT_ONLY),
    **dict.fromkeys(("basename", "dirname", "seq", "sleep", "which", "true", "false"), Reader("a", leading=_TEXT_ONLY)),
    **dict.fromkeys(("pwd", "whoami", "id", "uname", "nproc", "hostname"), Reader("agumnrsvP", max_operands=0)),
}
#: Not cargo, go, yarn, pnpm or pytest: even for this they run code that a file in the workspace can name.
_TELLS_ITS_VERSION = re.compile(
    r"(python|pip)[\d.]*|uv|ruff|node|npm|ruby|perl|php|java|javac|git|make|cmake|gcc|g\+\+|clang|bash|curl|docker|psql"
)
_OTHER_VERSION_QUERIES = {("python", "-V"), ("python3", "-V"), ("node", "-v"), ("npm", "-v"), ("java", "-version")}
_ADDRESS = r"(\d+|\$|/[^/\\\n\[]*/)"
#: For sed a bracket does not end at a `]` that comes first, as in `[^]/]`, and a `/` in it ends nothing.
_SUBSTITUTION = r"s/(?:[^/\\\n\[]|\\.|\[\^?+[^/\\\n\[\]]+\])*/(?:[^/\\\n]|\\.)*/[gipI\d]*"
_SED_STEP = rf"({_ADDRESS}(,\+?{_ADDRESS})?)?!?([pdq=]|{_SUBSTITUTION})"
#: The allowed forms of a first operand that is a small program of its own.
_FIRST_OPERAND = {
    "sed": re.compile(rf"{_SED_STEP}(; ?{_SED_STEP})*;?"),
    "jq": re.compile(r"(?!.*\b(import|include|modulemeta|env|ENV)\b).*", re.DOTALL),
    "date": re.compile(r"\+.*"),
    "printf": re.compile(r"([^%]|%[-+ #'\d.*]*[%bcdefgiosuxXq])*"),  # %n sets a variable, such as PATH
}
_FIND_TESTS = re.compile(
    r"-(print0?|ls|prune|empty|not|o|or|a|and|depth|xdev|readable|executable|true|false|quit)|[()!]"
)
_FIND_VALUED = re.compile(
    r"-(i?name|i?path|i?regex|wholename|type|size|[acm](time|min)|m(in|ax)depth|perm|user|group|printf|newermt)"
)


def is_version_query(part: Part) -> bool:
    program, *arguments = texts(part.words)
    is_known = program in READERS or _TELLS_ITS_VERSION.fullmatch(program)
    return bool(is_known) and (arguments == ["--version"] or (program, *arguments) in _OTHER_VERSION_QUERIES)


def check_reader(part: Part, places: Places) -> None:
    """Raise `NotReadOnly` unless a command is known to only read, and only inside the workspace."""
    program = part.words[0].text
    arguments = part.arguments
    for word in arguments:
        names = places.names(word)
        if names is None or any(name.startswith("-") for name in names[1:]):
            raise NotReadOnly(f"what {word.source} stands for is not known")
    if program == "echo":
        return check_paths([word for word in arguments if word.pattern], places, contents=False)
    if program == "find":
        return check_paths(_paths_of_find(arguments), places, contents=False)
    reader = READERS.get(program)
    if reader is None or (program == "cd" and texts(arguments) in ([], ["-"])):
        raise NotReadOnly(f"{program} is not known to only read")
    leading, paths = operands_of(part, reader)
    # A glob may become several words, which matters wherever an operand's meaning depends on its position.
    if reader.max_operands < _ANY:
        positional = [*leading, *paths]
    elif reader.leading == 1 or program in _FIRST_OPERAND:
        positional = leading[:1]
    else:
        positional = []
    if len(leading) + len(paths) > reader.max_operands or any(word.pattern for word in positional):
        raise NotReadOnly(f"{program} may write to, or read from, one of those operands")
    if leading and program in _FIRST_OPERAND and not _FIRST_OPERAND[program].fullmatch(leading[0].text):
        raise NotReadOnly(f"{program} can do more than read with {leading[0].source}")
    searches_here = program == "rg" or (reader is _GREP and has_flag(arguments, "r", "recursive"))
    check_paths([Word(".")] if searches_here and not paths else paths, places, contents=reader.contents)
    check_paths([word for word in leading if word.pattern], places, contents=False)
    if any(_leads_further(program, word, places) for word in paths):
        raise NotReadOnly(f"{program} would open files that the command does not name")


def _leads_further(program: str, word: Word, places: Places) -> bool:
    """Return whether an operand makes a program open files that the command does not name.

    diff follows the links in a folder, and strings takes `@FILE` for a file of further arguments.
    """
    if program == "diff":
        return any(path.is_dir() for path in places.paths(word) or ())
    return program == "strings" and any(name.startswith("@") for name in places.names(word) or ())


def operands_of(part: Part, reader: Reader) -> tuple[list[Word], list[Word]]:
    """Return a command's leading operands, which are not paths, and then those that are paths."""
    found, given = parse_operands(part.program, part.arguments, reader)
    leading = 0 if given & {"e", "regexp", "files"} and part.program.endswith(("grep", "rg")) else reader.leading
    return found[:leading], found[leading:]


def parse_operands(program: str, words: Sequence[Word], reader: Reader) -> tuple[list[Word], set[str]]:
    """Return the operands and the names of the flags. An unknown flag might do anything, so it raises `NotReadOnly`."""
    found: list[Word] = []
    given: set[str] = set()
    rest = iter(words)
    for word in rest:
        text = word.text
        if text == "--":
            found += rest
        elif not text.startswith("-") or text == "-" or (program == "printf" and found):
            found.append(word)
        elif word.pattern and "=" not in text:
            raise NotReadOnly(f"what {word.source} stands for is not known")
        elif _wants_value(program, text, reader, given):
            value = next(rest, Word(""))
            # A value that looks like a flag may be taken for one, as git reads on after a flag that it rejects.
            if value.pattern or (text != "-e" and re.match(r"-\D", value.text)):
                raise NotReadOnly(f"the value of {text} may become several words, or be taken for a flag")
    return found, given


def check_paths(words: Sequence[Word], places: Places, *, contents: bool) -> None:
    """Raise `NotReadOnly` unless all paths are in the workspace and, with `contents`, hold nothing protected."""
    for word in words:
        if word.text == "/dev/null":
            continue
        if not places.is_inside(word):
            raise NotReadOnly(f"{word.source or word.text} is not known to be in the workspace")
        if contents and any(map(places.workspace.may_hold_protected, places.paths(word) or ())):
            raise NotReadOnly(f"{word.text} may hold a file with credentials, which the grep tool would leave out")


def _wants_value(program: str, flag: str, reader: Reader, given: set[str]) -> bool:
    """Check a flag and add it to `given`. Returns whether the next word is its value."""
    if flag.startswith("--"):
        name, equals, _ = flag[2:].partition("=")
        given.add(name)
        if not {name, f"{name}="} & {*reader.names.split()}:
            raise NotReadOnly(f"{program} --{name} is not known to only read")
        return not equals and name not in reader.names.split()
    for at, letter in enumerate(flag[1:], 2):
        given.add(letter)
        is_allowed_number = letter.isdigit() and "#" in reader.flags
        if letter in ":#" or not (letter in reader.flags or is_allowed_number):
            raise NotReadOnly(f"{program} -{letter} is not known to only read")
        if f"{letter}:" in reader.flags:
            if program == "tree" and at < len(flag):  # it takes the value from the next word, and goes on with flags
                raise NotReadOnly(f"{program} {flag} is not known to only read")
            return at == len(flag)
    return False


def _paths_of_find(words: Sequence[Word]) -> list[Word]:
    paths = []
    rest = iter(words)
    for word in rest:
        if _FIND_VALUED.fullmatch(word.text):
            if next(rest, word).pattern:
                raise NotReadOnly(f"the value of {word.text} needs quotes")
        elif not word.text.startswith("-") and not _FIND_TESTS.fullmatch(word.text):
            paths.append(word)
        elif word.text != "-newer" and not _FIND_TESTS.fullmatch(word.text):
            raise NotReadOnly(f"find {word.text} is not known to only read")
    return paths
