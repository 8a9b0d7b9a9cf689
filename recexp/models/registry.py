"""From an algorithm's name to its class: a built-in, or a plug-in by import path or file."""

import inspect
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from recexp.core.errors import SettingError, suggest
from recexp.core.files import digest
from recexp.models.base import Model, Params

BUILT_IN = {
    "Mean": "baselines:Mean",
    "Baseline": "baselines:Baseline",
    "CF": "neighbours.cf:CF",
    "MF-ALS": "factors.als:ALS",
    "CF_MF1.0": "factors.integrated:FixedWeights",
    "CF_MF2.0": "factors.integrated:UserWeights",
    "KNN": "neighbours.knn:KNN",
    "CP-KNN": "neighbours.knn:CPKNN",
    "NG-KNN": "neighbours.knn:NGKNN",
    "CR-KNN": "neighbours.knn:CRKNN",
    "NSVD": "factors.svd:NSVD",
    "SVD-KNN": "factors.svd:SVDKNN",
    "BiasedMF": "factors.sgd:BiasedMF",
    "SVD++": "factors.sgd:SVDpp",
    "BayesMF": "bayes.model:BayesMF",
    "Blend": "blend:Blend",
}


@dataclass(frozen=True)
class Algorithm:
    """Where a class comes from. A file's text travels with it, so cluster workers need no copy of the file."""

    module: str
    attribute: str
    source: str | None = None

    @property
    def model(self) -> type[Model]:
        module = import_module(self.module) if self.source is None else _run_source(self.module, self.source)
        return getattr(module, self.attribute)

    @property
    def revision(self) -> str:
        return _revision(self)


def is_built_in(model: type[Model]) -> bool:
    return model.__module__.startswith("recexp.models.")


def find_algorithm(name: str, folder: Path = Path()) -> Algorithm:
    if ":" in name:
        return _find_plugin(name, folder)
    for known, place in BUILT_IN.items():
        if known.lower().replace("_", "-") == name.strip().lower().replace("_", "-"):
            return Algorithm(*f"recexp.models.{place}".split(":"))
    raise SettingError(
        f"unknown algorithm {name!r}. {suggest(name, BUILT_IN)} A plug-in is named like my_model.py:MyModel."
    )


def _find_plugin(name: str, folder: Path) -> Algorithm:
    place, attribute = name.rsplit(":", 1)
    sys.path.append(searched := str(folder.resolve()))
    try:
        if place.endswith(".py"):
            algorithm = Algorithm(str(folder / place), attribute, (folder / place).read_text("utf-8-sig"))
        else:
            algorithm = Algorithm(place, attribute)
        model = algorithm.model
    except Exception as error:  # the plug-in's own code runs here
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(folder / place)]
        where = f" at its line {lines[-1]}" if lines else ""
        raise SettingError(f"cannot load the plug-in {name}{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(searched)
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise SettingError(f"{name} is not a model. Make it a subclass of recexp.Model.")
    if not issubclass(model.Params, Params):
        raise SettingError(f"the Params of {name} must be a subclass of recexp.Params.")
    return algorithm


@cache
def _run_source(path: str, source: str) -> ModuleType:
    module = ModuleType(f"recexp_plugin_{digest(path, source)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), module.__dict__)
    return module


@cache
def _revision(algorithm: Algorithm) -> str:
    """A built-in's number; for a plug-in, also a digest of its code and of the modules beside it that it uses."""
    model = algorithm.model
    if is_built_in(model):
        return str(model.revision)
    own = sys.modules[model.__module__]
    home = Path(sys.modules[model.__module__.split(".")[0]].__file__ or own.__file__ or "").resolve().parent
    files: set[Path] = set()
    pending: list[object] = [own, *(base for base in model.__mro__ if issubclass(base, Model))]
    bases = {inspect.getmodule(base) for base in pending}
    while pending:
        module = inspect.getmodule(pending.pop())
        if module is None or module.__name__.startswith("recexp.") or not getattr(module, "__file__", None):
            continue
        path = Path(module.__file__ or "").resolve()
        is_beside = path.is_relative_to(home) and "site-packages" not in path.relative_to(home).parts
        if path not in files and (module in bases or is_beside) and module.__name__ != "recexp":
            files.add(path)
            pending += vars(module).values()
    if algorithm.source is not None:
        files.discard(Path(algorithm.module).resolve())
    codes = sorted(path.read_bytes().hex() for path in files)
    return f"{model.revision}-{digest(algorithm.source, codes)}"
