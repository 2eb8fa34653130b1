"""Programs that run other commands, and what each of them runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from jazz_workers.tools.builtin.shell.gate.find_output import feeding_find, starting_points
from jazz_workers.tools.builtin.shell.gate.syntax import ELSEWHERE, Folders, Part
from jazz_workers.tools.builtin.shell.gate.words import UNKNOWN, Word, after_flags, has_flag, texts

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"}
#: For each program, its flags that take a value, and how many operands come before the command that it runs.
_PREFIXES = {
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "pkexec": ("--user", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    "xargs": ("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    "parallel": ("-j -n --jobs", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-o -f", 0),
    "exec": ("-a", 0),
    "flock": ("-w -E", 1),
    "command": ("", 0),
    "chroot": ("", 1),
    "taskset": ("", 1),
    "strace": ("-o -e -p -s", 0),
    **dict.fromkeys(("nohup", "setsid", "builtin", "busybox", "coproc", "npx", "bunx", "uvx"), ("-p --from", 0)),
}
_RUNNERS = {
    ("uv", "run"),
    ("poetry", "run"),
    ("pipx", "run"),
    ("pdm", "run"),
    ("pipenv", "run"),
    ("bundle", "exec"),
    ("npm", "exec"),
    ("pnpm", "exec"),
    ("pnpm", "dlx"),
}
#: Flags that take a value: of the `_RUNNERS`, of ssh, and of `exec` and `run` in docker and kubectl.
_RUNNER_VALUED = ("--with", "--python", "-p", "--project", "--extra", "--group")
_SSH_VALUED = [f"-{letter}" for letter in "BbcDEeFIiJLlmOoPpQRSWw"]
_EXEC_VALUED = (
    "-e",
    "-u",
    "-w",
    "-v",
    "-p",
    "-c",
    "-n",
    "--env",
    "--user",
    "--workdir",
    "--volume",
    "--name",
    "--namespace",
)
#: With exactly such words before the command, these change nothing about what it does.
_TRANSPARENT = re.compile(r"timeout [\d.]+[smh]?|nice( -n \d+)?|time|command|env|(ba)?sh -c")


class InnerScript(NamedTuple):
    """Shell code that a command would run, as `sh -c` does."""

    source: str
    folders: Folders


def commands_run_by(part: Part) -> Iterator[Part | InnerScript]:
    """Yield the commands and the scripts that a command would run."""
    program = part.program
    arguments = part.arguments
    if program in SHELLS or program in ("su", "runuser", "script"):
        yield from (InnerScript(script, part.folders) for script in _scripts_of_shell(part))
    elif program in ("eval", "trap", "watch"):
        words = after_flags(arguments, ("-n", "--interval"))
        if program == "trap":  # Its other operands are signals.
            words = words[:1]
        yield InnerScript(" ".join(texts(words)), part.folders)
    elif program == "ssh":
        command = after_flags(after_flags(arguments, _SSH_VALUED)[1:], _SSH_VALUED)
        scripts = [" ".join(texts(command))] if command else input_of(part)
        yield from (InnerScript(script, ELSEWHERE) for script in scripts)
    elif program in ("docker", "podman", "kubectl", "oc", "docker-compose") and {"exec", "run"} & {*texts(arguments)}:
        at = next(n for n, text in enumerate(texts(arguments)) if text in ("exec", "run"))
        command = after_flags(after_flags(arguments[at + 1 :], _EXEC_VALUED)[1:], _EXEC_VALUED)
        yield replace(part, words=command, folders=ELSEWHERE)
    elif program == "find":
        yield from _run_by_find(part)
    elif program == "git" and texts(arguments[:2]) == ["submodule", "foreach"]:
        yield InnerScript(" ".join(texts(after_flags(arguments[2:]))), part.folders)
    elif re.fullmatch(r"python[\d.]*", program):
        yield from _run_by_python(part)
    elif (program, *texts(arguments[:1])) in _RUNNERS:
        yield replace(part, words=after_flags(arguments[1:], _RUNNER_VALUED))
    elif program in _PREFIXES and not (program == "command" and has_flag(arguments[:1], "vV")):
        yield from _run_by_prefix(part)


def is_transparent(part: Part, inner: Part | InnerScript) -> bool:
    """Return whether a wrapper changes nothing about what it runs, so that it is read-only if that is."""
    before = part.words[: -len(inner.words)] if isinstance(inner, Part) else part.words[:-1]
    return bool(_TRANSPARENT.fullmatch(" ".join(word.source for word in before)))


def input_of(part: Part) -> list[str]:
    """Return the texts that may reach a command's standard input."""
    said = [" ".join(texts(after_flags(up.arguments))) for up in part.upstream if up.program in ("echo", "printf")]
    return [*part.texts, *(text for up in part.upstream for text in up.texts), *(s.replace("\\n", "\n") for s in said)]


def _scripts_of_shell(part: Part) -> list[str]:
    for at, text in enumerate(texts(part.arguments)):
        if re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*|--command", text):
            return texts(after_flags(part.arguments[at + 1 :], ("-o", "-O"))[:1])
    return input_of(part)


def _run_by_python(part: Part) -> Iterator[Part]:
    """Yield the module that `python -m` runs. A `-m` after the name of a script belongs to that script."""
    own = len(part.arguments) - len(after_flags(part.arguments, ("-W", "-X")))
    for at, text in enumerate(texts(part.arguments[:own])):
        if found := re.fullmatch(r"-[bBEIOPqsSu]*m(.*)", text):
            words = part.arguments[at + 1 :]
            if attached_module := found[1]:  # as in `-mpip`
                words = [Word(attached_module), *words]
            yield replace(part, words=words)


def _run_by_prefix(part: Part) -> Iterator[Part | InnerScript]:
    own, words = split_prefix(part)
    while words and re.match(r"\w+=|[{!]$", words[0].text):
        words = words[1:]
    folders = ELSEWHERE if _changes_folder(part.program, own) else part.folders
    if part.program in ("xargs", "parallel") and words:
        said = texts(own)
        marks = [*(text[2:] for text in said if text.startswith("-I")), *(b for a, b in pairwise(said) if a == "-I")]
        find = feeding_find(part, own)
        for given in starting_points(find) if find else [UNKNOWN]:
            yield replace(part, words=[*_filled(words, next(filter(None, marks), "{}"), given), given])
    elif (part.program == "env" and has_flag(own, "S", "split-string")) or texts(words[:1]) == ["-c"]:
        script = " ".join(texts(part.arguments))
        yield InnerScript(re.split(r"(?:^| )(?:-\w*S|--split-string=?|-c )", script, maxsplit=1)[-1], folders)
    elif words:
        yield replace(part, words=words, folders=folders)


def split_prefix(part: Part) -> tuple[list[Word], list[Word]]:
    """Return the own arguments of a program such as `xargs`, and the command that it runs."""
    valued, skipped = _PREFIXES[part.program]
    command = after_flags(part.arguments, valued.split())[skipped:]
    return part.arguments[: len(part.arguments) - len(command)], command


def _changes_folder(program: str, flags: Sequence[Word]) -> bool:
    if program == "sudo":
        return has_flag(flags, "CDi", "chdir")
    if program == "env":
        return has_flag(flags, "C", "chdir")
    return program == "chroot"


def _run_by_find(part: Part) -> Iterator[Part]:
    said = texts(part.arguments)
    for at in (n for n, text in enumerate(said) if text in ("-exec", "-execdir", "-ok", "-okdir")):
        end = next((n for n in range(at, len(said)) if said[n] in (";", "+")), len(said))
        for start in starting_points(part):
            yield replace(part, words=_filled(part.arguments[at + 1 : end], "{}", start))


def _filled(words: Sequence[Word], mark: str, value: Word) -> list[Word]:
    """Put a value in place of a mark such as `{}`, even inside a word such as the script of `sh -c`."""

    def fill(word: Word) -> Word:
        if word.text == mark:
            return value
        is_known = word.known and value.known and not value.pattern
        return Word(word.text.replace(mark, value.text), is_known, source=word.source)

    return [fill(word) if mark in word.text else word for word in words]
