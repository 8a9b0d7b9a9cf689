"""A fitted model as one file of arrays and JSON. Opening one never runs code from it."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from recexp import __version__
from recexp.core.errors import InputError
from recexp.core.files import DamagedFileError, read_archive, write_archive
from recexp.data.ratings import Ratings
from recexp.kernels.similarity import Rated
from recexp.models.base import Model
from recexp.models.bayes.posterior import Posterior, Profiles
from recexp.models.bayes.time_effects import Calendar
from recexp.models.bayes.who_rated_what import FeatureMap
from recexp.models.biases import Biases
from recexp.models.context import alone
from recexp.models.factors.decomposition import Decomposition
from recexp.models.neighbours.table import NeighbourTable
from recexp.models.registry import BUILT_IN, find_algorithm, is_built_in

FORMAT = 1
_KIND = "recexp model"
_RECORDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (Biases, Calendar, Decomposition, FeatureMap, NeighbourTable, Posterior, Profiles, Rated)
}
_SEQUENCES = {"list": list, "tuple": tuple}


def save_model(model: Model, path: str | Path) -> None:
    """Write a fitted model atomically. The file holds the training ratings too."""
    train, arrays = model.require_fitted().train, dict[str, np.ndarray]()
    ratings = {name: getattr(train, name) for name in ("user", "item", "value", "time", "declared_scale")}
    header = {
        "kind": _KIND,
        "format": FORMAT,
        "recexp": __version__,
        "user_ids": train.user_ids.tolist(),
        "item_ids": train.item_ids.tolist(),
        "ratings": _pack(ratings, arrays),
        "model": _pack(model, arrays),
    }
    write_archive(Path(path), header, arrays)


def is_model_file(path: Path) -> bool:
    try:
        return read_archive(path)[0].get("kind") == _KIND
    except DamagedFileError:
        return False


def load_model(path: str | Path, plugin: type[Model] | str | None = None) -> Model:
    """Open a saved model. A plug-in's model needs its class, or a name such as `my_model.py:MyModel`."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. Make one with `recexp fit SPEC.yaml --model FILE`.")
    refusal = f"{path}: not a recexp model, or a damaged one. Copy it again, or make it anew with `recexp fit`."
    try:
        header, arrays = read_archive(Path(path))
        if header["kind"] != _KIND:
            raise InputError(refusal)
        if header["format"] > FORMAT:
            raise InputError(f"{path}: saved in format {header['format']} by a newer recexp. Upgrade recexp.")
        reader = _Reader(str(path), arrays, find_algorithm(plugin).model if isinstance(plugin, str) else plugin)
        ids: dict[str, Any] = {name: np.array(header[name], object) for name in ("user_ids", "item_ids")}
        reader.train = train = Ratings(**reader.unpack(header["ratings"]), **ids)
        if len(train.user_counts) != train.n_users or len(train.item_counts) != train.n_items:
            raise InputError(refusal)
        return reader.unpack(header["model"])
    except InputError:
        raise
    except (DamagedFileError, KeyError, TypeError, ValueError) as error:
        raise InputError(refusal) from error


def _pack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """JSON for a value; its arrays go into `arrays`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        arrays[name := str(len(arrays))] = value
        return {"array": name}
    if sparse.issparse(value):
        rows = value.tocsr()
        return {"sparse": _pack([rows.data, rows.indices, rows.indptr, rows.shape], arrays), "as": type(value).__name__}
    if isinstance(value, Model):
        state = {k: v for k, v in vars(value).items() if k not in Model.UNSAVED and not k.startswith("_")}
        settings = {"seed": value.seed, "clip": value.clip, **value.params.model_dump()}
        name = value.name if is_built_in(type(value)) else f"plug-in {type(value).__name__}"
        return {"model": name, "settings": settings, "curve": value.curve, "state": _pack(state, arrays)}
    if isinstance(value, dict):
        return {"dict": [_pack(each, arrays) for each in itertools.chain(*value.items())]}
    if type(value) in (*_RECORDS.values(), *_SEQUENCES.values()):
        return {"items": [_pack(each, arrays) for each in value], "as": type(value).__name__}
    raise InputError(
        f"cannot save a model that holds a {type(value).__name__}. Keep its state in numeric arrays, sparse "
        "matrices, numbers, text, lists and dicts, or start the attribute's name with _ to leave it out."
    )


class _Reader:
    train: Ratings

    def __init__(self, source: str, arrays: dict[str, np.ndarray], plugin: type[Model] | None) -> None:
        self.source, self.arrays, self.plugin = source, arrays, plugin

    def unpack(self, packed: Any) -> Any:
        match packed:
            case {"array": name}:
                return self.arrays[name]
            case {"sparse": parts, "as": kind}:
                *rows, shape = self.unpack(parts)
                return (sparse.csr_matrix if kind.endswith("matrix") else sparse.csr_array)(
                    tuple(rows), shape
                ).asformat(kind[:3])
            case {"dict": flat}:
                values = [self.unpack(each) for each in flat]
                return dict(zip(values[::2], values[1::2], strict=True))
            case {"items": items, "as": kind}:
                values = [self.unpack(each) for each in items]
                return _SEQUENCES[kind](values) if kind in _SEQUENCES else _RECORDS[kind](*values)
            case {"model": name, "settings": settings, "curve": curve, "state": state}:
                model = self._class_of(name)(**settings)
                vars(model).update(self.unpack(state), train=self.train, context=alone(), curve=curve)
                return model
        return packed

    def _class_of(self, name: str) -> type[Model]:
        if name in BUILT_IN:
            return find_algorithm(name).model
        own_name = name.removeprefix("plug-in ")
        if self.plugin is None or self.plugin.__name__ != own_name:
            raise InputError(
                f"{self.source}: made by the plug-in {own_name!r}, and a model file may not choose code to run. "
                f"Name it with `--plugin FILE.py:{own_name}` (in Python, `plugin=`)."
            )
        return self.plugin
