"""A script as a flat list of the simple commands in it, each with the folders it may run in.

tree-sitter's grammar and bash disagree in places. Wherever they might, the script is not `plain`, and so it is never
read-only and no grant covers it.
"""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache
from itertools import dropwhile

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from jazz_workers.tools.builtin.shell.gate.words import UNKNOWN, Word, after_flags, source_of, texts, words_of

MAX_FOLDERS = 8
MAX_PIPE = 8
#: The folders that a shell may be in, relative to the workspace. None stands for one that cannot be known.
Folders = frozenset[str | None]
ELSEWHERE: Folders = frozenset({None})
_SEQUENCES = {"program", "list", "pipeline", "redirected_statement", "command"}
_SEPARATORS = {"&&", "||", "|", "|&", ";", "&", "comment"}
_OWN_SHELL = {"subshell", "command_substitution", "process_substitution", "pipeline"}
_REPEATED = {"for_statement", "c_style_for_statement", "while_statement", "function_definition"}
#: What the grammar reads otherwise than bash: a continued line, an odd blank, and `{NAME}>file`, which sets a variable.
_MISREAD = re.compile(r"\\\n|[^\S \t\n]|[\0\ufeff]|\{\w+\}[<>]")
#: The grammar takes the brace of `{rm,-rf,/}` for the start of a group, unless something stands before it.
_BRACES_FIRST = re.compile(rb"(?<![^\s;&|(`])\{(?=[^\s{}]*,)")
_MOVES = re.compile(r"\b(cd|pushd|popd)\b")
_IN_THIS_SHELL = {"builtin", "command", "time", "-p", "--", "{"}


@dataclass
class Part:
    """One simple command: a program with its arguments, and what it is connected to."""

    words: list[Word]
    folders: Folders
    variables: list[str] = field(default_factory=list)  # set for it alone
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # here-documents and here-strings
    upstream: list["Part"] = field(default_factory=list)  # whose output it gets, by a pipe or a substitution
    piped_from: "Part | None" = None  # the simple command whose output, and nothing else, is its input

    @property
    def program(self) -> str:
        """In lower case, as the usual file system of macOS ignores case."""
        return posixpath.basename(self.words[0].text).lower() if self.words else ""

    @property
    def arguments(self) -> list[Word]:
        return self.words[1:]


class Script:
    def __init__(self, source: str, folders: Folders = frozenset({"."})) -> None:
        self.parts: list[Part] = []
        self.forks_itself = False
        self._visited = folders  # every folder that this shell may be in by now
        self._moves = 0
        self._source = re.sub(r"(?<!\\)((?:\\\\)*)\\\n", r"\1", source).encode(errors="replace")
        root = Parser(_bash()).parse(self._source).root_node
        self.is_parsed = not root.has_error
        if root.has_error and _BRACES_FIRST.search(self._source):
            self._source = _BRACES_FIRST.sub(b"''{", self._source)
            root = Parser(_bash()).parse(self._source).root_node
        around = self._source[: root.start_byte] + self._source[root.end_byte :]
        self.is_plain = self.is_parsed and not (_MISREAD.search(source) or around.strip())
        self._visit(root, folders)

    def _visit(self, node: Node, folders: Folders) -> Folders:
        """Add the commands under a node. Returns the folders that the shell may be in if the node succeeds."""
        self.is_plain &= node.type in _SEQUENCES | _SEPARATORS and self._is_gapless(node)
        if node.type == "command":
            return self._command(node, folders)
        if node.type == "redirected_statement":
            return self._redirected(node, folders)
        visited_before = self._visited
        moves_before = self._moves
        first = len(self.parts)
        here = folders
        if node.type in _REPEATED and _MOVES.search(source_of(node)):
            here = self._visited = self._visited | {None}
        is_chain = node.type == "list" and all(child.type != "||" for child in node.children)
        for child in node.children:
            start = len(self.parts)
            moves = self._moves
            after = self._visit(child, here)
            if is_chain:
                here = after
            elif self._moves != moves:  # What follows runs whether or not the `cd` has worked.
                here = here | self._visited
            if node.type == "pipeline":
                self._connect(child, first, start)
        if node.type == "function_definition" and (name := node.child_by_field_name("name")):
            self.forks_itself |= _forks_itself(source_of(name), source_of(node), self.parts[first:])
        if node.type in _OWN_SHELL:
            self._visited = visited_before
            self._moves = moves_before
            return folders
        return here

    def _connect(self, stage: Node, first: int, start: int) -> None:
        """Join a stage of a pipeline, whose commands begin at `start`, to those of the stages before it."""
        for part in self.parts[start:]:
            part.upstream += self.parts[max(first, start - MAX_PIPE) : start]
        pipe = stage.prev_sibling
        if pipe and pipe.type == "|" and _is_simple(stage) and _is_simple(pipe.prev_sibling) and start > first:
            self.parts[-1].piped_from = self.parts[start - 1]

    def _command(self, node: Node, folders: Folders) -> Folders:
        part = Part([], folders)
        end = node.start_byte
        for child in node.children:
            gap = self._source[end : child.start_byte]
            if b"\n" in gap:  # bash begins a new command here, though the grammar goes on
                self.is_plain = False
                self.parts.append(part)
                part = Part([], folders)
            elif not gap and end > node.start_byte and not child.type.endswith("redirect"):
                self.is_plain = False  # The grammar has split what is one word to bash.
            self._add(part, child)
            end = child.end_byte
        self.parts.append(part)
        return self._folders_after(part, folders)

    def _redirected(self, node: Node, folders: Folders) -> Folders:
        """Add a statement with redirects. The grammar gives one to a whole pipeline or list, bash to its last part."""
        first = len(self.parts)
        after = folders
        for child in node.children:
            if not child.type.endswith("redirect"):
                after = self._visit(child, folders)
                continue
            if len(self.parts) == first:
                self.parts.append(Part([], folders))
            self.is_plain &= b"\n" not in self._source[(child.prev_sibling or child).end_byte : child.start_byte]
            self._add(self.parts[-1], child)
        return after

    def _add(self, part: Part, node: Node) -> None:
        first = len(self.parts)
        if node.type == "file_redirect":
            self._add_redirect(part, node)
        elif node.type == "heredoc_redirect":
            return self._add_here_document(part, node)
        elif node.type == "herestring_redirect":
            self.is_plain = False
            part.texts += [word.text for child in node.named_children for word in words_of(child)]
        elif node.type == "variable_assignment":
            part.variables.append(source_of(node))
        else:
            words = words_of(node)
            part.words += words
            self.is_plain &= node.is_named and all(word.known for word in words)
        self._visit_substitutions(node, part.folders)
        part.upstream += self.parts[first:]

    def _add_redirect(self, part: Part, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        named = [word for child in node.children_by_field_name("destination") for word in words_of(child)]
        self.is_plain &= len(named) == 1 and named[0].known and "\n" not in source_of(node) and self._is_gapless(node)
        for target in named[:1]:
            if operator.startswith("<"):
                part.reads.append(target)
            elif target.text != "/dev/null" and not (operator == ">&" and re.fullmatch(r"\d|-", target.text)):
                part.writes.append(target)
        part.words += named[1:]  # the grammar takes the words after a redirect for more of its targets

    def _add_here_document(self, part: Part, node: Node) -> None:
        self.is_plain = False
        for child in node.named_children:
            first = len(self.parts)
            if child.type == "heredoc_body":
                part.texts.append(source_of(child))
                self._visit_substitutions(child, part.folders)
            elif child.type in _SEQUENCES | _OWN_SHELL:
                self._visit(child, self._visited)
                if child.type == "pipeline":
                    for later in self.parts[first:]:
                        later.upstream.append(part)
            elif not child.type.startswith("heredoc_"):
                self._add(part, child)

    def _visit_substitutions(self, node: Node, folders: Folders) -> None:
        if node.type in _OWN_SHELL:
            self._visit(node, folders)
        else:
            for child in node.named_children:
                self._visit_substitutions(child, folders)

    def _folders_after(self, part: Part, folders: Folders) -> Folders:
        """Return the folders that the shell may be in after a command, which differ only if it is `cd` or the like."""
        program, *arguments = [*dropwhile(lambda word: word.text in _IN_THIS_SHELL, part.words)] or [Word("")]
        evaluated = " ".join(texts(arguments)) if program.text == "eval" else ""
        if not (_MOVES.fullmatch(program.text) or _MOVES.search(evaluated)):
            return folders
        target = next(iter(after_flags(arguments)), UNKNOWN)
        if program.text == "popd" or texts(arguments) in (["-"], ["--", "-"]):
            moved = self._visited if self._moves else ELSEWHERE
        elif not evaluated and target.known and not target.pattern and len(self._visited) < MAX_FOLDERS:
            moved = frozenset(folder and posixpath.normpath(posixpath.join(folder, target.text)) for folder in folders)
        else:
            moved = ELSEWHERE
        self._visited = self._visited | moved
        self._moves += 1
        return moved

    def _is_gapless(self, node: Node) -> bool:
        """Return whether the grammar has skipped nothing but blanks between a node's children."""
        ends = [node.start_byte, *(edge for child in node.children for edge in child.byte_range), node.end_byte]
        gaps = (self._source[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
        return not node.children or not b"".join(gaps).strip(b" \t\n")


def _is_simple(node: Node | None) -> bool:
    """Return whether a node is one command, whose only redirect, if any, is to discard its errors."""
    if node and node.type == "redirected_statement":
        body, *redirects = node.children
        return _is_simple(body) and all(re.fullmatch(r"2> */dev/null", source_of(each)) for each in redirects)
    if node and node.type == "pipeline":  # The grammar nests the stages that come before a redirect.
        return _is_simple(node.children[-1])
    return bool(node and node.type == "command" and not any(each.type.endswith("redirect") for each in node.children))


def _forks_itself(name: str, source: str, parts: list[Part]) -> bool:
    """Return whether a function calls itself, and either does so in a pipeline or runs something in the background."""
    calls = [part for part in parts if texts(part.words[:1]) == [name]]
    is_piped = any(call.upstream or any(call is up for part in parts for up in part.upstream) for call in calls)
    has_pipe = re.search(r"(?<![&|>])\|(?![&|>])", source)
    has_background = re.search(r"(?<![&|>])&(?![&|>])", source)
    return bool(calls and (has_background or (has_pipe and is_piped)))


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())
