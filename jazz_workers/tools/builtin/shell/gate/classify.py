"""Classifying a shell command.

The command is split into its simple commands, including those that `sudo`, `xargs`, `sh -c` and the like would run.
Each gets verdicts, and the strictest of them all wins. A command is `read-only` only if every part of it is known to
be, so whatever the gate does not understand is at least `ordinary`.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from jazz_workers.config.jazz_toml_tools import ShellSection
from jazz_workers.tools.builtin.shell.gate.dangers import dangers
from jazz_workers.tools.builtin.shell.gate.found_readers import reads_what_find_lists
from jazz_workers.tools.builtin.shell.gate.git import check_git_reader
from jazz_workers.tools.builtin.shell.gate.grant_keys import Keys, keys_of
from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.read_only import NotReadOnly, check_paths, check_reader, is_version_query
from jazz_workers.tools.builtin.shell.gate.syntax import Part, Script
from jazz_workers.tools.builtin.shell.gate.verdict import Kind, Verdict, strictest
from jazz_workers.tools.builtin.shell.gate.words import Word, operands, texts
from jazz_workers.tools.builtin.shell.gate.wrappers import commands_run_by, is_transparent
from jazz_workers.tools.workspace import Workspace

MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KB in one argument
MAX_DEPTH = 8
MAX_PARTS = 5000
_READ_ONLY_VARIABLE = re.compile(r"(LC_[A-Z]+|LANG|NO_COLOR)=[\w.-]*")
_READS = Verdict("read-only", "it only reads, inside the workspace")
_TOO_COMPLEX = Verdict("confirm", "it is too long or too deeply nested to check", needs_person=True)


def classify(command: str, workspace: Workspace, rules: ShellSection) -> Verdict:
    """Return the verdict on a command. Nothing is run."""
    if "\0" in command or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        return Verdict("block", f"a command may have up to {MAX_COMMAND_BYTES:,} bytes, and no NUL")
    verdicts: list[Verdict] = []
    try:
        verdicts += _Gate(workspace, rules).script(Script(command), 0)
    except RecursionError:
        verdicts.append(_TOO_COMPLEX)
    except (OSError, ValueError) as error:  # A gate that cannot decide never allows.
        why = getattr(error, "strerror", None) or error
        verdicts.append(Verdict("confirm", f"it could not be checked: {why}", needs_person=True))
    return strictest(verdicts)


def classify_with_keys(command: str, workspace: Workspace, rules: ShellSection) -> tuple[Verdict, Keys]:
    """Return the verdict on a command, and the keys under which it can be granted if a grant can apply to it.

    Parsing a command and expanding its braces and globs can take any time, so a worker does this in a bounded process.
    """
    verdict = classify(command, workspace, rules)
    if verdict.kind == "ordinary":
        return verdict, keys_of(command)
    return verdict, Keys(keys_of(command).exact if verdict.kind == "consequential" else ())


class _Gate:
    def __init__(self, workspace: Workspace, rules: ShellSection) -> None:
        self._workspace = workspace
        self._rules = rules
        self._parts = 0

    def script(self, script: Script, depth: int) -> Iterator[Verdict]:
        if script.forks_itself:
            yield Verdict("block", "it is a fork bomb")
        if not (script.is_parsed and script.parts):
            yield Verdict("ordinary", "it could not be parsed")
        for part in script.parts:
            yield from self._part(part, depth)
        if not script.is_plain:
            yield Verdict("ordinary", "it has an expansion, a substitution or other syntax that could do anything")

    def _part(self, part: Part, depth: int) -> Iterator[Verdict]:
        self._parts += 1
        if depth > MAX_DEPTH or self._parts > MAX_PARTS:
            yield _TOO_COMPLEX
            return
        places = Places(self._workspace, part.folders)
        reads_found_files = reads_what_find_lists(part, places)
        inner = [] if reads_found_files else list(commands_run_by(part))
        # The operator may declare a command read-only. That outweighs `consequential`, but nothing stricter.
        vouched = any(_begins_with(part, rule.split()) for rule in self._rules.read_only)
        yield from (found for found in dangers(part, places) if not (vouched and found.kind == "consequential"))
        yield from self._by_the_settings(part)
        for run in inner:
            if isinstance(run, Part):
                yield from self._part(run, depth + 1)
            else:
                yield from self.script(Script(run.source, run.folders), depth + 1)
        try:
            _check_surroundings(part, places)
            if vouched:
                check_paths(operands(part.arguments), places, contents=False)
            elif not (
                reads_found_files or is_version_query(part) or (len(inner) == 1 and is_transparent(part, inner[0]))
            ):
                check = check_git_reader if part.words[0].text == "git" else check_reader
                check(part, places)
        except NotReadOnly as why:
            yield Verdict("ordinary", str(why))
        else:
            yield _READS

    def _by_the_settings(self, part: Part) -> Iterator[Verdict]:
        lists: dict[Kind, Sequence[str]] = {
            "block": self._rules.block,
            "confirm": self._rules.confirm,
            "consequential": self._rules.consequential,
        }
        for kind, rules in lists.items():
            yield from (
                Verdict(kind, f"it matches {rule!r} in [shell] {kind}")
                for rule in rules
                if _contains(part, rule.split())
            )


def _check_surroundings(part: Part, places: Places) -> None:
    """Raise `NotReadOnly` unless a command's redirects, variables and folder are all harmless."""
    if part.writes or not part.words:
        raise NotReadOnly("it writes to a file")
    if not all(map(_READ_ONLY_VARIABLE.fullmatch, part.variables)):
        raise NotReadOnly("a variable can change what a program does")
    if not places.is_inside(Word(".")):
        raise NotReadOnly("it may run outside the workspace")
    check_paths(part.reads, places, contents=True)


def _begins_with(part: Part, rule: list[str]) -> bool:
    return len(part.words) >= len(rule) and all(map(fnmatchcase, texts(part.words), rule))


def _contains(part: Part, rule: list[str]) -> bool:
    """Return whether a command has the rule's program, in any folder, and its other words in order among any others."""
    later = iter(texts(part.arguments))
    is_its_program = fnmatchcase(part.program, rule[0].rpartition("/")[2].lower())
    return is_its_program and all(any(fnmatchcase(text, wanted) for text in later) for wanted in rule[1:])
