"""The YAML between two lines of `---` at the top of an agent file, a skill or a workflow."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from jazz_workers.config.sections import normalize_key
from jazz_workers.errors import ConfigError

#: The values of these keys are JSON of any shape, so nothing later can tell which of their texts are numbers.
_JSON_KEYS = set(map(normalize_key, ["output_schema", "model_settings", "input"]))
_JSON_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
#: Other programs forgive `description: Use when: ...`, and even examples on lines of their own. YAML wants quotes.
_LOOSE_DESCRIPTION = re.compile(
    r"^(description:) +((?:[^\s\"'>|]|\"[^\"\n]*\" +\w)(?s:.*</example>)?.*(?:\n[ \t]+\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)
_LOOSE_LABEL = re.compile(r"^(argument-hint:|color:) +(\S.*)", re.MULTILINE | re.IGNORECASE)


def split_front_matter(path: Path, text: str, telltale_keys: Collection[str]) -> tuple[dict[Any, Any], str]:
    """Return the keys of the front matter, which may be absent, and the text below it.

    A `---` further down is only a rule in the Markdown. But if one of `telltale_keys` follows it, it is front matter
    in the wrong place, and an error.
    """
    opening = re.match(r"(?:\s*\n)?([^\S\n]*)---[^\S\n]*(\n|$)", text)
    if not opening:
        late = re.search(r"^---[^\S\n]*\n([\w-]+):", text, re.MULTILINE)
        if late and normalize_key(late[1]) in map(normalize_key, telltale_keys):
            line = text.count("\n", 0, late.start()) + 1
            raise ConfigError(f"{path}, line {line}: front matter must come first; remove what is above it")
        return {}, text
    first_line = text.count("\n", 0, opening.end()) + 1
    indent = opening[1]
    closing = re.compile(rf"^{indent}---[^\S\n]*$", re.MULTILINE).search(text, opening.end())
    if not closing:
        raise ConfigError(f"{path}, line {max(1, first_line - 1)}: the front matter that opens here has no closing ---")
    keys = text[opening.end() : closing.start()]
    try:
        data = _parse_yaml(path, keys, first_line)
    except ConfigError:
        data = _parse_yaml(path, _LOOSE_LABEL.sub(_quoted, _LOOSE_DESCRIPTION.sub(_quoted, keys, count=1)), first_line)
    return data, text[closing.end() :]


def _quoted(found: re.Match[str]) -> str:
    """Quote a key's value, and keep the lines after it where they were."""
    text = " ".join(found[2].split())
    return f"{found[1]} {json.dumps(text, ensure_ascii=False)}" + "\n" * found[2].count("\n")


def _parse_yaml(path: Path, text: str, first_line: int) -> dict[Any, Any]:
    try:
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = first_line + (mark.line if mark else 0)
        raise ConfigError(f"{path}, line {line}: the front matter is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{path}: the front matter is not valid YAML: {str(error).splitlines()[0]}") from None
    if data is not None and not isinstance(data, dict):
        raise ConfigError(f"{path}, line {first_line}: the front matter should be lines of the form `key: value`")
    return data or {}


class _Loader(yaml.SafeLoader):
    """Refuses repeated and empty keys, which would be misread, and aliases, which can expand to a huge size."""

    #: YAML reads 010 as eight and 1:30 as ninety. Numbers stay text here, and are read in base ten later.
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":bool", ":null"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            problem = "a value that begins with * needs quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.tag in self.yaml_constructors:  # With `!!int`, 1:1:1… would take quadratic time.
            event.tag = None
        return super().compose_node(parent, index)

    def construct_document(self, node: Any) -> Any:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if normalize_key(str(key.value)) in _JSON_KEYS and not isinstance(value, yaml.ScalarNode):
                self.constructed_objects[value] = _as_json(value)
        return super().construct_document(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        _refuse_repeated_keys(node)
        for key, value in node.value:
            if value.tag.endswith(":null") and normalize_key(str(key.value)) not in ("name", "description"):
                raise yaml.MarkedYAMLError(problem=f"{key.value} has no value", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _as_json(node: yaml.Node) -> Any:
    """Read a value by JSON's rules: an unquoted 1.5 is a number, while `no` and 007 are texts."""
    if isinstance(node, yaml.MappingNode):
        _refuse_repeated_keys(node)
        return {str(key.value): _as_json(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [_as_json(item) for item in node.value]
    assert isinstance(node, yaml.ScalarNode)
    literal = node.value.lower()
    return json.loads(literal) if node.style is None and _JSON_LITERAL.fullmatch(literal) else node.value


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if str(key.value) in seen:
            raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
        seen.add(str(key.value))
