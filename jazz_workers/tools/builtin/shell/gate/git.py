"""The gate's rules for git. Even a command that only reads runs any program that the repository's config names."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.read_only import NotReadOnly, Reader, check_paths, parse_operands
from jazz_workers.tools.builtin.shell.gate.syntax import Part
from jazz_workers.tools.builtin.shell.gate.verdict import Verdict
from jazz_workers.tools.builtin.shell.gate.words import Word, after_flags, has_flag, operands, texts

#: Flags of git itself that take a value.
_VALUED = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_DIFF = "stat numstat shortstat name-only name-status patch no-patch color no-color word-diff unified "
_DIFF += "summary check cached staged diff-filter= no-ext-diff"
_LOG = Reader(
    "pwsiMn:S:G:#",
    f"{_DIFF} oneline graph decorate all branches tags follow merges no-merges first-parent reverse "
    "abbrev-commit pretty format date= author= grep= since= until= after= before= max-count= skip= count",
)
_LISTING = Reader("arvl", "list all remotes verbose show-current merged no-merged contains sort= format= no-color")
_READERS = {
    "status": Reader("sbuno", "short branch porcelain untracked-files ignored"),
    "diff": Reader("pwbMRU#", f"{_DIFF} quiet exit-code merge-base"),
    **dict.fromkeys(("log", "show", "rev-list"), _LOG),
    "grep": Reader(
        "EFGPIivwnlLchHopWqe:A:B:C:#",
        "cached line-number ignore-case invert-match word-regexp extended-regexp fixed-strings perl-regexp count "
        "name-only files-with-matches only-matching heading break show-function function-context no-color",
    ),
    "shortlog": Reader("sne", "all summary numbered"),
    "blame": Reader("wseL:", "porcelain line-porcelain date="),
    "rev-parse": Reader("q", "abbrev-ref short verify show-toplevel is-inside-work-tree git-dir"),
    "ls-files": Reader("cdmosz", "cached modified others deleted exclude-standard"),
    "ls-tree": Reader("rl", "name-only"),
    "describe": Reader("", "tags always long abbrev"),
    "merge-base": Reader("", "is-ancestor"),
    "remote": Reader("v", "verbose", max_operands=0),
    "branch": _LISTING,
    "tag": Reader("l", "list contains sort="),
}
#: With an operand these create a branch or a tag, unless one of these flags makes them list.
_LISTS_WITH = {"branch": {"list", "contains", "merged", "no-merged"}, "tag": {"l", "list", "contains"}}
_GITLINK = (0o160000).to_bytes(4)  # the mode that the index gives a repository inside this one
_NAMES_A_PROGRAM = re.compile(
    r"\[\s*(filter|include|includeif|pager|gpg|hook)\b"
    r"|\b(fsmonitor|pager|hookspath|external|textconv|command|program|promisor|partialclone|showsignature|worktreeconfig)\b"
    r"\s*(=|$)|\bworktree\s*=",
    re.IGNORECASE | re.MULTILINE,
)


def dangers_of_git(part: Part, places: Places) -> Iterator[Verdict]:
    action, *arguments = after_flags(part.arguments, _VALUED) or [Word("")]
    if action.text == "push":
        rewrites = any(word.text.startswith(("+", ":")) for word in operands(arguments))
        if rewrites or has_flag(arguments, "fd", "force", "force-with-lease", "mirror", "delete", "prune"):
            yield Verdict("confirm", "a forced push can destroy commits on the remote")
        yield Verdict("consequential", "it pushes to a remote")
    elif action.text == "reset" and has_flag(arguments, "", "hard"):
        yield Verdict("confirm", "a hard reset destroys changes that are not committed")
    elif action.text == "clean" and not _is_dry_run(arguments):
        yield Verdict("confirm", "git clean destroys files that are not tracked")
    elif _discards_changes(action.text, arguments, places):
        yield Verdict("confirm", "it destroys changes that are not committed")
    elif action.text == "stash" and texts(operands(arguments)[:1]) in (["drop"], ["clear"]):
        yield Verdict("confirm", "it destroys stashed changes")
    elif action.text == "branch" and _deletes_by_force(arguments):
        yield Verdict("confirm", "it deletes a branch whose commits may be nowhere else")


def _discards_changes(action: str, arguments: Sequence[Word], places: Places) -> bool:
    """Return whether a command puts back more than single files that it names, each of which is like an edit."""
    is_forced = has_flag(arguments, "f", "force", "discard-changes")
    if is_forced and (action in ("checkout", "switch") or (action, *texts(arguments[:1])) == ("worktree", "remove")):
        return True
    if action == "rm":
        return is_forced and has_flag(arguments, "r") and not has_flag(arguments, "", "cached")
    if action in ("checkout-index", "read-tree"):
        return is_forced or has_flag(arguments, "u")
    only_the_index = has_flag(arguments, "S", "staged") and not has_flag(arguments, "W", "worktree")
    if action not in ("checkout", "restore") or only_the_index or has_flag(arguments, "bB"):
        return False
    return any(
        re.search(r"^:|[*?]|^\.+/?$", word.text)
        or (not word.known and (action == "restore" or "--" in texts(arguments)))
        or any(path.is_dir() for path in places.paths(word) or ())
        for word in operands(arguments)
    )


def _deletes_by_force(arguments: Sequence[Word]) -> bool:
    return has_flag(arguments, "D") or (has_flag(arguments, "d", "delete") and has_flag(arguments, "f", "force"))


def _is_dry_run(arguments: Sequence[Word]) -> bool:
    """Return whether `git clean` has `-n`, and no flag that could undo it or whose value could hold the `n`."""
    is_plain = all(word.known and re.fullmatch(r"-[ndxXq]+|--dry-run|[^-].*", word.text) for word in arguments)
    return is_plain and has_flag(arguments, "n", "dry-run")


def check_git_reader(part: Part, places: Places) -> None:
    """Raise `NotReadOnly` unless a git command only reads, in a repository whose config names no program."""
    words = part.arguments
    while texts(words[:1]) in (["-C"], ["--no-pager"]):
        if words[0].text == "-C":
            check_paths(words[1:2], places, contents=False)
            moved = (folder and posixpath.join(folder, "".join(texts(words[1:2]))) for folder in places.folders)
            places = replace(places, folders=frozenset(moved))
            words = words[1:]
        words = words[1:]
    action, *arguments = words or [Word("")]
    if texts(words[:2]) == ["stash", "list"]:
        action = Word("log")
        arguments = arguments[1:]
    reader = _READERS.get(action.text)
    if reader is None or any(word.pattern for word in part.arguments):
        raise NotReadOnly(f"git {action.text} is not known to only read")
    found, given = parse_operands(f"git {action.text}", arguments, reader)
    creates_a_name = found and action.text in _LISTS_WITH and not given & _LISTS_WITH[action.text]
    if len(found) > reader.max_operands or creates_a_name:
        raise NotReadOnly(f"git {action.text} with a name changes something")
    if any(re.search(r"%[-+ ]?G|%\(\*?signature", text) for text in texts(arguments)):
        raise NotReadOnly("that format runs gpg")
    in_repository = [_check_repository(folder, places) for folder in places.paths(Word(".")) or ()]
    if action.text == "grep":
        found = found if "e" in given else found[1:]  # The first operand is the pattern.
        if not all(in_repository):
            raise NotReadOnly("outside a repository, git grep may search any file")
    # Outside a repository, git diff compares any two folders, and so shows whatever is in them.
    check_paths(paths_in(found), places, contents=not all(in_repository))


def paths_in(words: Sequence[Word]) -> list[Word]:
    """Return the words, and also the path in each that has the form `HEAD:a/b`."""
    return [*words, *(word._replace(text=word.text.rpartition(":")[2]) for word in words if ":" in word.text)]


def _check_repository(start: Path, places: Places) -> bool:
    """Return whether a folder is in a repository. Raises `NotReadOnly` if that repository is not safe to read."""
    for folder in (start, *start.parents):
        if git_dirs := _git_dirs(folder):
            if places.workspace.belongs_to_chat:  # There, files that point git elsewhere are written with no approval.
                raise NotReadOnly("the repository may hold more than this workspace")
            for git_dir in git_dirs:
                _check_config(git_dir)
            return True
    return False


def _git_dirs(folder: Path) -> list[Path]:
    """Return the git folders of a checkout, a linked worktree or a bare repository. Refuses one with submodules."""
    own = folder / ".git"
    if own.is_file():
        own = folder / _read(own).removeprefix("gitdir:").strip()
    dirs = [candidate for candidate in (own, folder) if (candidate / "HEAD").exists()]
    dirs += [git_dir / _read(git_dir / "commondir").strip() for git_dir in dirs if (git_dir / "commondir").is_file()]
    indexes = (path for git_dir in dirs for path in git_dir.glob("*index*") if path.is_file())
    if (folder / ".gitmodules").exists() or any(_GITLINK in index.read_bytes() for index in indexes):
        raise NotReadOnly("each submodule has a config that may name a program")
    return dirs


def _check_config(git_dir: Path) -> None:
    config = git_dir / "config"
    if (git_dir / "hooks/post-index-change").exists() or (config.is_file() and _NAMES_A_PROGRAM.search(_read(config))):
        raise NotReadOnly("this repository's config names a program that git would run")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
