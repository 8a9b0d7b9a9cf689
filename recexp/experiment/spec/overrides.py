"""`--set KEY=VALUE` and `--dataset`, applied to a spec's plain values before they are checked."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from recexp.core.errors import InputError, SettingError, suggest
from recexp.data.dataset import NAMES, dataset_keys
from recexp.data.splits import KEYS_OF_METHOD, METHOD_KEYS
from recexp.experiment.spec.yaml_text import Keys
from recexp.models.registry import find_algorithm


def dataset_from_argument(name_or_path: str) -> str:
    """A path on the command line starts at the working folder, not at the spec's."""
    return name_or_path if name_or_path.lower() in NAMES else str(Path(name_or_path).expanduser().absolute())


def override(spec: dict[str, Any], key: str, value: Any, top_keys: Collection[str], folder: Path) -> list[Keys]:
    """Set a dotted key in place. Returns the paths that changed."""
    top, _, rest = re.sub(r"\[(\d+)\]", r".\1", key).partition(".")
    if top in top_keys and not rest:
        spec[top] = value
        return [(top,)]
    if top == "algorithms" or (top not in top_keys and not rest):
        which, _, parameter = (rest or top).rpartition(".")
        return _set_parameter(spec, which, parameter, value, folder, key, top_keys)
    spec[top] = holder = _as_mapping(top, spec.get(top)) or {}
    *middle, last = rest.split(".")
    for step in middle:
        holder = holder.setdefault(step, {}) if isinstance(holder, dict) else None
    if not isinstance(holder, dict):
        raise InputError(f"--set {key}: '{top}' has no such key to set. Check the name.")
    holder[last] = value
    if key == "split.method":  # the old method's own keys go with it
        for stale in METHOD_KEYS - KEYS_OF_METHOD.get(str(value), METHOD_KEYS):
            holder.pop(stale, None)
    return [(top, *middle, last)]


def _as_mapping(top: str, given: Any) -> Any:
    """A dataset and a split may each be a bare word."""
    if top == "split" and isinstance(given, str):
        return {"method": given}
    return dataset_keys(given) if top == "dataset" else given


def _set_parameter(
    spec: dict[str, Any], which: str, parameter: str, value: Any, folder: Path, key: str, top_keys: Collection[str]
) -> list[Keys]:
    """In the entry with that position, label or name; with none given, in every entry that has it."""
    entries = spec.get("algorithms")
    changed: list[Keys] = []
    known = set(top_keys)
    if not isinstance(entries, list):
        return []  # the spec's own check reports it
    for position, entry in enumerate(entries):
        entry = {"name": entry} if isinstance(entry, str) else entry
        try:
            model = find_algorithm(str(entry["name"]), folder).model
        except (SettingError, KeyError, TypeError):
            return []
        known |= model.Params.model_fields.keys()
        names = {str(position), str(entry.get("label", model.name)).lower()}
        if which.lower() in names or (not which and parameter in model.Params.model_fields):
            spec["algorithms"][position] = entry | {parameter: value}
            changed.append(("algorithms", position, parameter))
    if not changed:
        fix = "Use its label, or its position from 0." if which else suggest(parameter, sorted(known))
        raise InputError(f"--set {key}: no algorithm in the spec has {which or parameter!r}. {fix}")
    return changed
