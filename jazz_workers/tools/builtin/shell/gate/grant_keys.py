"""The keys under which a shell command can be granted: one for each of its parts, such as `git status`."""

import re
from typing import NamedTuple

from jazz_workers.tools.builtin.shell.gate.syntax import Part, Script
from jazz_workers.tools.builtin.shell.gate.words import has_flag
from jazz_workers.tools.builtin.shell.gate.wrappers import commands_run_by

#: A key covers any arguments, so only programs known not to run other programs are keyed by their name. Any other
#: command is its own key, in full.
_BY_NAME = {
    *("ls", "pwd", "cd", "cat", "head", "tail", "wc", "grep", "egrep", "echo", "date", "which", "file", "stat"),
    *("du", "df", "diff", "cmp", "cut", "tr", "uniq", "jq", "tree", "basename", "dirname", "realpath", "sleep", "true"),
    *("mkdir", "rmdir", "touch", "cp", "mv", "rm", "ln", "chmod", "tee", "pytest", "ruff", "mypy", "tsc", "eslint"),
}
#: These programs are keyed by their name and their subcommand.
_BY_SUBCOMMAND = {
    "git": {"status", "log", "diff", "show", "blame", "add", "commit", "restore", "switch", "fetch", "pull", "push"},
    "npm": {"test", "install", "ci", "ls", "outdated"},
    "pip": {"install", "list", "show", "freeze"},
    "uv": {"sync", "lock", "add", "remove", "build", "tree"},
    "cargo": {"build", "check", "test", "clippy", "fmt"},
    "go": {"build", "test", "vet", "fmt"},
    "docker": {"ps", "images", "logs", "inspect"},
    "kubectl": {"get", "describe", "logs"},
}
#: A wider key of one of these has its subcommand too.
_HAS_SUBCOMMANDS = {*_BY_SUBCOMMAND, "pip3", "yarn", "pnpm", "bun", "poetry", "dotnet", "apt", "apt-get", "brew", "gh"}
_GRANTABLE_VARIABLE = re.compile(
    r"(CI|DEBUG|TERM|LANG|LC_[A-Z]+|(NO|FORCE)_COLOR|NODE_ENV|RUST_(BACKTRACE|LOG)|CGO_ENABLED"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|IOENCODING|UTF8))=[\w.-]*|TZ=\w[\w/+-]*"
)
#: This chooses the code that Python runs, so it is harmless only before what runs the project's code anyway.
_PYTHON_PATH = re.compile(r"PYTHONPATH=[\w./:-]*")
_RUNS_THE_PROJECT = re.compile(r"python[\d.]*|pytest")


class Keys(NamedTuple):
    exact: tuple[str, ...] = ()
    wider: tuple[str, ...] = ()  # how commands may begin, for those parts whose exact key is their whole text


def keys_of(command: str) -> Keys:
    """Return a command's keys. One that is not fully understood has none, so that no grant covers it."""
    script = Script(command)
    if not (script.is_plain and all(map(_is_bare, script.parts))):
        return Keys()
    exact = []
    wider = []
    for part in script.parts:
        written = [word.source for word in part.words]  # Quotes decide what a `*` means, so they stay.
        short = _short_key(part)
        exact.append(short or " ".join(written))
        if not short and (leading := _leading_words(part)):
            wider.append(" ".join(written[:leading]))
    return Keys(tuple(dict.fromkeys(exact)), tuple(dict.fromkeys(wider)))


def _leading_words(part: Part) -> int:
    """Count the words that name what a command runs, through any wrappers. Returns 0 if that is not plain."""
    match list(commands_run_by(part)):
        case [Part() as inner] if inner.words and part.words[-len(inner.words) :] == inner.words:
            return (own := _leading_words(inner)) and len(part.words) - len(inner.words) + own
        case [] if part.program in _HAS_SUBCOMMANDS:
            return 2 if part.arguments and re.fullmatch(r"[a-z][\w-]*", part.arguments[0].source) else 0
        case []:
            return 1
    return 0


def _is_bare(part: Part) -> bool:
    """Return whether a command is a plainly named program, with no redirect and only harmless variables."""
    if not part.words or part.reads or part.writes:
        return False
    runs_the_project = _RUNS_THE_PROJECT.fullmatch(part.program)
    for variable in part.variables:
        if not (_GRANTABLE_VARIABLE.fullmatch(variable) or (runs_the_project and _PYTHON_PATH.fullmatch(variable))):
            return False
    return bool(re.fullmatch(r"[\w./+-]+", part.words[0].text))


def _short_key(part: Part) -> str | None:
    program, *arguments = (word.text for word in part.words)
    if program in _BY_NAME:
        return program
    names_a_program = program == "git" and has_flag(part.arguments, "", "upload-pack", "receive-pack", "exec")
    if arguments and arguments[0] in _BY_SUBCOMMAND.get(program, ()) and not names_a_program:
        return f"{program} {arguments[0]}"
    return None
