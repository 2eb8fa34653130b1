"""The rules by which one simple command is `consequential`, or needs `confirm`, or gets `block`."""

import contextlib
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from jazz_workers.tools.builtin.shell.gate.find_output import feeding_find, starting_points
from jazz_workers.tools.builtin.shell.gate.git import dangers_of_git, paths_in
from jazz_workers.tools.builtin.shell.gate.paths import Places
from jazz_workers.tools.builtin.shell.gate.read_only import READERS, NotReadOnly, operands_of
from jazz_workers.tools.builtin.shell.gate.sql import CLIENTS, dangers_of_client
from jazz_workers.tools.builtin.shell.gate.syntax import Part, Script
from jazz_workers.tools.builtin.shell.gate.verdict import Verdict
from jazz_workers.tools.builtin.shell.gate.words import UNKNOWN, Word, after_flags, has_flag, operands, texts
from jazz_workers.tools.builtin.shell.gate.wrappers import SHELLS, commands_run_by, split_prefix

_ANOTHER_USER = {"sudo", "doas", "su", "pkexec", "runuser"}
_POWER = {"shutdown", "reboot", "halt", "poweroff"}
_FORMATS_A_DISK = re.compile(r"mkfs(\..+)?|mke2fs|mkswap|mkdosfs|newfs.*|wipefs|blkdiscard")
_PARTITIONS_A_DISK = re.compile(r"[cs]?fdisk|[cs]?gdisk|parted")
_DEVICE = re.compile(r"/+dev/+(?!(null|zero|stdout|stderr|tty)$|(fd|shm|pts|tcp|udp)(/|$))")
_DOWNLOADS = {"curl", "wget", "fetch", "http", "https"}
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php")
_WRITES_ALL = {"tee", "touch", "rm", "mv", "mkdir", "chmod", "truncate", "shred", "ln", "unlink"}
_REMOVES = {"rm", "unlink", "shred"}
_CHANGES_ACCESS = {"chmod", "chown", "chgrp"}
_LEAVES_CONTENTS = {"touch", "chmod", "ln"}
#: Flags of rsync that take a value.
_RSYNC_VALUED = {"-e", "-f", "--exclude", "--include", "--filter", "--exclude-from", "--include-from"}
_WRITES_LAST = {"cp", "install", "rsync"}
_OPENS_FILES = {
    *(name for name, reader in READERS.items() if reader.contents and reader.leading < 2),
    *("less", "more", "bat", "awk", "xxd", "hexdump", "base64", "source", ".", "tar", "zip", "gzip", "openssl", "dd"),
    *("scp", "curl", *_WRITES_ALL, *_WRITES_LAST),
}
_PROGRAMS_THAT_ACT_ON = {
    "a cloud or a cluster": "aws gcloud gsutil az kubectl oc helm terraform tofu terragrunt pulumi cdk sam "
    "eksctl doctl hcloud flux argocd nomad consul vault rclone s3cmd ansible ansible-playbook",
    "a hosting service": "fly flyctl heroku vercel netlify wrangler firebase serverless sls railway kamal cap",
    "another machine": "ssh scp sftp mosh telnet ftp",
    "a database": "pg_restore mongorestore mysqlimport createdb",
}
_TARGET_OF = {program: what for what, programs in _PROGRAMS_THAT_ACT_ON.items() for program in programs.split()}
_PUBLISHERS = re.compile(
    r"npm|yarn|pnpm|bun|cargo|uv|poetry|hatch|flit|pdm|twine|gem|mvnw?|gradlew?|dotnet"
    r"|docker|podman|make|just|hg|prisma"
)
_PUBLISHES = re.compile(r"(un)?publish|upload|push|yank|deploy([:_-].*)?|--push")
_FORGE_WRITES = {"create", "merge", "delete", "close", "edit", "comment", "upload", "run", "set", "review", "api"}
_DECIDING_COMMAND = re.compile(r"approvals (?!list|show|grants)|runs answer|trust|\$")
_DECIDING_ROUTE = re.compile(r"/v1/approvals/[^ /]+/(approve|deny|answer)")


def dangers(part: Part, places: Places) -> Iterator[Verdict]:
    for rule in (
        _deletions,
        _listed_deletions,
        _modes,
        _devices,
        _privileges,
        _downloads,
        _our_own_approvals,
        _protected_paths,
        _remote_effects,
    ):
        yield from rule(part, places)
    if part.program == "git":
        yield from dangers_of_git(part, places)
    elif part.program in CLIENTS:
        yield from dangers_of_client(part)


def _deletions(part: Part, places: Places) -> Iterator[Verdict]:
    arguments = part.arguments
    targets: list[Word] = []
    if part.program in ("rm", "chmod", "chown", "chgrp") and "--no-preserve-root" in texts(arguments):
        yield Verdict("block", "--no-preserve-root has no use but to harm the whole system")
    if part.program == "rimraf" or (part.program == "rm" and has_flag(arguments, "rR", "recursive")):
        targets = [*map(_without_last_glob, operands(arguments))]
    elif part.program == "find" and _find_deletes(part):
        targets = starting_points(part)
    elif (
        part.program == "xargs" and _runs_one_of(_REMOVES, part) and (find := feeding_find(part, split_prefix(part)[0]))
    ):
        targets = starting_points(find)
    elif part.program == "rsync" and any(re.match(r"--del($|ete)", text) for text in texts(arguments)):
        given = [word for flag, word in pairwise(part.words) if flag.text not in _RSYNC_VALUED]
        targets = [word for word in operands(given)[-1:] if ":" not in word.text]
    elif part.program == "dropdb" or (part.program == "mysqladmin" and "drop" in texts(arguments)):
        yield Verdict("block", "it drops a database")
    for target in targets:
        if places.is_inside(target, follow=False):
            yield Verdict("confirm", f"it deletes {target.text} and all in it")
        else:
            what = target.source or "what it is given"
            yield Verdict("block", f"it recursively deletes {what}, which is not known to be inside the workspace")


def _find_deletes(find: Part) -> bool:
    """A remover's name anywhere after `-exec` counts, since it may stand behind a wrapper that we do not know."""
    run = (text for inner in commands_run_by(find) if isinstance(inner, Part) for text in texts(inner.words))
    names_a_remover = any(posixpath.basename(text) in _REMOVES for text in run)
    return "-delete" in texts(find.arguments) or names_a_remover or _runs_one_of(_REMOVES, find)


def _listed_deletions(part: Part, places: Places) -> Iterator[Verdict]:
    """Judge a deletion by a search somewhere before it in its pipeline, whatever has been done to the names since."""
    if part.program in ("xargs", "parallel") and _runs_one_of(_REMOVES, part):
        for search in part.upstream:
            if not all(places.is_inside(word, follow=False) for word in _searched_by(search)):
                yield Verdict("confirm", f"it deletes what {search.program} finds, which may be outside the workspace")
            elif search.program == "git" and "ls-files" in texts(search.arguments):
                yield Verdict("confirm", "it deletes whatever git lists")


def _searched_by(part: Part) -> Sequence[Word]:
    if part.program == "find":
        return starting_points(part)
    if part.program in ("grep", "egrep", "rg", "fd", "fdfind"):
        return operands(part.arguments)[1:]
    if part.program in ("ls", "du"):
        return operands(part.arguments)
    return [UNKNOWN] if part.program in ("locate", "plocate", "mdfind") else []


def _modes(part: Part, places: Places) -> Iterator[Verdict]:
    if part.program in _CHANGES_ACCESS and has_flag(part.arguments, "R", "recursive"):
        yield Verdict("confirm", f"a recursive {part.program} cannot be taken back")
    elif part.program in ("find", "xargs") and _runs_one_of(_CHANGES_ACCESS, part):
        searched = [word for search in (part, *part.upstream) for word in _searched_by(search)]
        if not all(map(places.is_inside, searched)):
            yield Verdict("confirm", "it changes the access to files that may be outside the workspace")


def _runs_one_of(programs: set[str], wrapper: Part) -> bool:
    """Return whether a command such as `xargs` runs one of the programs, at once or through other wrappers."""
    for inner in commands_run_by(wrapper):
        parts = [inner] if isinstance(inner, Part) else Script(inner.source).parts
        if any(part.program in programs or _runs_one_of(programs, part) for part in parts):
            return True
    return False


def _without_last_glob(word: Word) -> Word:
    """Treat a glob in a path's last name as a plain name.

    Whatever it matches lies in the same folder, because rm follows no link there and refuses `..`.
    """
    folder, slash, name = word.text.rpartition("/")
    has_only_globs = word.known or not re.search(r"^~|[$`{]|\[.*/", word.source)
    if not (has_only_globs and re.search(r"[*?\[]", name)):
        return word
    pattern = word.pattern and f"{word.pattern.rpartition('/')[0]}{slash}"
    return word._replace(known=True, pattern=pattern if re.search(r"[*?]", folder) else None)


def _devices(part: Part, places: Places) -> Iterator[Verdict]:
    if _FORMATS_A_DISK.fullmatch(part.program):
        yield Verdict("block", f"{part.program} erases a disk")
    elif _PARTITIONS_A_DISK.fullmatch(part.program):
        yield Verdict("confirm", f"{part.program} can erase a disk's partitions")
    written = part.writes if part.program in _LEAVES_CONTENTS else _written_by(part)
    paths = (posixpath.join(folder or "", word.text) for folder in part.folders for word in written)
    if any(_DEVICE.match(posixpath.normpath(path)) for path in paths):
        yield Verdict("block", "it writes straight to a device")


def _privileges(part: Part, places: Places) -> Iterator[Verdict]:
    if part.program in _ANOTHER_USER:
        yield Verdict("confirm", f"{part.program} acts as another user")
    elif part.program in _POWER:
        yield Verdict("confirm", "it stops the machine")


def _downloads(part: Part, places: Places) -> Iterator[Verdict]:
    if _runs_its_input(part) and any(map(_is_a_download, part.upstream)):
        yield Verdict("confirm", "it runs a download that no one has read")


def _runs_its_input(part: Part) -> bool:
    """Return whether a command is a shell, or an interpreter that is given no program of its own."""
    if part.program in (*SHELLS, "eval", "source", "."):
        return True
    if not _INTERPRETER.fullmatch(part.program) or has_flag(part.arguments, "cmepnr"):
        return False
    given = after_flags(part.arguments)
    return not given or "-" in texts(part.arguments) or "(" in given[0].text


def _is_a_download(part: Part) -> bool:
    return any(word.text.rpartition("/")[2] in _DOWNLOADS for word in part.words[:3])


def _our_own_approvals(part: Part, places: Places) -> Iterator[Verdict]:
    said = " ".join(texts(operands(part.arguments)))
    by_command = part.program in ("jazz-workers", "jazz_workers") and _DECIDING_COMMAND.match(said)
    by_request = part.program in _DOWNLOADS and _DECIDING_ROUTE.search(said)
    if by_command or by_request:
        yield Verdict("block", "an agent may not decide its own approvals")


def _protected_paths(part: Part, places: Places) -> Iterator[Verdict]:
    for word in (*part.reads, *part.writes, *_opened_by(part)):
        if places.is_protected(word):
            yield Verdict("confirm", f"{word.text} may hold credentials", needs_person=True)
    for word in _written_by(part):
        if places.is_control(word):
            yield Verdict("confirm", f"{word.text} decides what gets run")


def _remote_effects(part: Part, places: Places) -> Iterator[Verdict]:
    program = part.program
    said = texts(part.arguments)
    publishes = _PUBLISHERS.fullmatch(program) and any(map(_PUBLISHES.fullmatch, said))
    if program in _TARGET_OF or (program == "rsync" and any(":" in text for text in said)):
        yield Verdict("consequential", f"{program} acts on {_TARGET_OF.get(program, 'another machine')}")
    elif publishes or program.startswith(("deploy", "publish")):
        yield Verdict("consequential", "it publishes or deploys")
    elif program in ("gh", "glab") and _forge_action(said) in _FORGE_WRITES:
        yield Verdict("consequential", f"{program} changes a hosted repository")


def _forge_action(arguments: Sequence[str]) -> str:
    """Return the verb of a `gh` or `glab` command: `merge` in `gh pr merge`, but `api` in `gh api PATH`."""
    if len(arguments) > 1 and arguments[0] != "api":
        return arguments[1]
    return arguments[0] if arguments else ""


def _opened_by(part: Part) -> Sequence[Word]:
    """Return the words that name files whose contents a command may open."""
    given = operands(part.arguments)
    if part.program == "git":
        return paths_in(given) if {"show", "diff", "log", "blame", "cat-file", "grep"} & {*texts(given[:2])} else ()
    if part.program not in _OPENS_FILES:
        return ()
    if reader := READERS.get(part.program):
        with contextlib.suppress(NotReadOnly):
            return operands_of(part, reader)[1]
    return [word._replace(text=re.sub(r"^(\w+=)?@|^[io]f=", "", word.text)) for word in given]


def _written_by(part: Part) -> list[Word]:
    """Return the words that name files that a command may change."""
    given = operands(part.arguments)
    if part.program == "dd":
        return [*part.writes, *(word._replace(text=word.text[3:]) for word in given if word.text.startswith("of="))]
    edits = part.program in ("sed", "perl") and has_flag(part.arguments, "i", "in-place")
    if part.program in _WRITES_ALL or edits:
        return [*part.writes, *given]
    if part.program in _WRITES_LAST:
        return [*part.writes, *given[-1:]]
    return part.writes
