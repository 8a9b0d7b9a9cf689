"""YAML as people mean it, with the line of every key.

PyYAML follows YAML 1.1, where `1e-4` is text, `no` is false and `010` is 8, and lets a repeated key win.
So it only parses here, and the values are built from its nodes.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from recexp.core.errors import InputError

MAX_SPEC_BYTES = 256 << 10
MAX_VALUES = 100_000
Keys = tuple[str | int, ...]
_TEXT_KEYS = ("sep", "date_format", "member", "path", "test_path", "label")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_HINTS = (
    (r"```", "Remove the ``` lines around the spec."),
    (r"^ *\t", "Indent with spaces, not tabs."),
    (r"sep: *[:|,]", "Put the separator in quotes."),
    (r'"[^"]*\\', "Write a path with / or in single quotes."),
)


@dataclass
class Document:
    source: str
    value: Any = None
    lines: dict[Keys, int] = field(default_factory=dict)
    _built: int = 0

    def _build(self, node: yaml.Node, keys: Keys) -> Any:
        self._built += 1
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if self._built > MAX_VALUES:
            raise self._refuse(node, f"with its aliases, the spec has over {MAX_VALUES:,} values. Use fewer.")
        if isinstance(node, yaml.SequenceNode):
            return [self._build(each, (*keys, index)) for index, each in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value)
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str):
                raise self._refuse(key_node, "a key must be a word.")
            if key in own:
                problem = f"the key {key!r} is repeated. Keep one; a sweep is a list, as in `K: [5, 10]`."
                raise self._refuse(key_node, problem)
            if key == "<<":
                for base in value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]:
                    if not isinstance(base, yaml.MappingNode):
                        raise self._refuse(key_node, "`<<` merges mappings only.")
                    merged = self._build(base, keys) | merged
            else:
                self.lines[*keys, key] = key_node.start_mark.line + 1
                own[key] = self._build(value_node, (*keys, key))
        return merged | own

    def _refuse(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.source}, line {node.start_mark.line + 1}: {problem}")


def parse_yaml(text: str, source: str) -> Document:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    document = Document(source)
    try:
        if node := yaml.compose(text, yaml.BaseLoader):
            document.value = document._build(node, ())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        typed = "".join(text.splitlines()[line : line + 1])
        hint = next(
            (hint for sign, hint in _HINTS if re.search(sign, typed)), "Check the indents, brackets and quotes."
        )
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise InputError(f"{source}, line {line + 1}: not valid YAML: {problem}. {hint}") from error
    except RecursionError as error:
        raise InputError(f"{source}: nested too deeply, or an alias holds itself. Simplify it.") from error
    return document


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key:
            raise InputError(f"--set {assignment}: write it as KEY=VALUE, such as split.folds=10.")
        is_text = key.rsplit(".", 1)[-1] in _TEXT_KEYS and not text.startswith(("'", '"'))
        values[key.strip()] = text if is_text else parse_yaml(text, f"--set {key}").value
    return values


def _scalar(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[+-]?\d(_?\d){0,30}", text):
        return int(text)
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        return float(text)
    return text
