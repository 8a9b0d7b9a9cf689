"""A plug-in's code: found by following its imports, read once, and run from that text wherever it is sent."""

import ast
import hashlib
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module, invalidate_caches, metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from recexp.core.errors import SettingError
from recexp.core.files import digest

# Built-in models outlive upgrades of these, and so do plug-ins.
_NOT_FOLLOWED = {*sys.stdlib_module_names, "recexp", "numpy", "scipy", "pandas", "numba", "pydantic"}
_distributions = cache(metadata.packages_distributions)


class Source(NamedTuple):
    module: str
    path: str
    text: str
    is_package: bool


@dataclass(frozen=True)
class Plugin:
    module: str
    attribute: str
    sources: tuple[Source, ...]  # of the user's own modules; installed ones are imported as usual
    folder: str
    digest: str
    pickled: bytes | None = None  # a class of the running script or notebook, which no worker could import

    @property
    def model(self) -> Any:
        return _load(self)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Imports get this plug-in's text, not what its files or their bytecode hold by now."""
        if any(_LATE.sources.get(source.module) != source for source in self.sources):
            for source in self.sources:
                sys.modules.pop(source.module, None)
                _LATE.sources[source.module] = source
        if _LATE not in sys.meta_path:
            sys.meta_path.append(_LATE)
        first = _Importer({source.module: source for source in self.sources})
        sys.meta_path.insert(0, first)
        sys.path.append(self.folder)
        try:
            yield
        finally:
            sys.meta_path.remove(first)
            sys.path.remove(self.folder)


@dataclass(eq=False)
class _Importer:
    sources: dict[str, Source]

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if not (source := self.sources.get(name)):
            return None
        spec = ModuleSpec(name, self, origin=source.path)  # type: ignore[arg-type]
        spec.submodule_search_locations = [str(Path(source.path).parent)] if source.is_package else None
        spec.has_location = True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source.text, source.path, "exec"), module.__dict__)


_LATE = _Importer({})  # the last resort, for an import inside a method of a model that is used in this process


@cache
def _load(plugin: Plugin) -> Any:
    with plugin.importable():
        if plugin.pickled:
            return cloudpickle.loads(plugin.pickled)
        return getattr(import_module(plugin.module), plugin.attribute)


def read_plugin(name: str, folder: Path) -> Plugin:
    """`name` is `file.py:Class`, relative to the folder, or `package.module:Class`."""
    place, attribute = name.rsplit(":", 1)
    try:
        plugin = _read(place, attribute, folder.resolve())
        _ = plugin.model
    except (Exception, SystemExit) as error:  # the plug-in's own code runs here
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == (folder / place).resolve()]
        where = f" at its line {lines[-1]}" if lines else ""
        raise SettingError(f"cannot load the plug-in {name}{where}: {type(error).__name__}: {error}") from error
    return plugin


def _read(place: str, attribute: str, folder: Path) -> Plugin:
    invalidate_caches()
    is_file = place.endswith(".py")
    path = (folder / place).resolve()
    home = path.parent if is_file else folder
    imports = _Imports([home, folder], own_package=None if is_file else place.split(".")[0])
    if place == "__main__":
        pickled = cloudpickle.dumps(getattr(sys.modules[place], attribute))
        if script := getattr(sys.modules[place], "__file__", None):
            imports.add(Source(place, script, decode_source(Path(script).read_bytes()), False))
        identity = imports.digest() if script else hashlib.sha256(pickled).hexdigest()[:20]
        return Plugin(place, attribute, (), str(home), identity, pickled)
    module = f"recexp_plugin_{digest(str(path))}" if is_file else place
    if is_file:
        imports.add(Source(module, str(path), decode_source(path.read_bytes()), False))
    else:
        imports.follow(module)
    own = tuple(source for source in imports.sources.values() if not _is_installed(source.path) or is_file)
    return Plugin(module, attribute, own, str(home), digest(attribute, imports.digest()))


class _Imports:
    """Every module that some code imports, inside functions too: the user's by text, libraries by version."""

    def __init__(self, folders: list[Path], own_package: str | None) -> None:
        self.search = [*filter(_is_installed, sys.path), *map(str, folders), *sys.path]
        self.own_package = own_package
        self.sources: dict[str, Source] = {}
        self.versions: dict[str, list[str]] = {}

    def digest(self) -> str:
        return digest(sorted(source.text for source in self.sources.values()), self.versions)

    def add(self, source: Source) -> None:
        self.sources[source.module] = source
        package = source.module if source.is_package else source.module.rpartition(".")[0]
        for node in ast.walk(ast.parse(source.text, source.path)):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.follow(alias.name)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:  # any of them may be a module
                    self.follow(f"{parent}.{alias.name}")

    def follow(self, name: str) -> None:
        parts = name.split(".")
        if parts[0] in _NOT_FOLLOWED:
            return
        search = self.search
        for depth, part in enumerate(parts, 1):
            module = ".".join(parts[:depth])
            spec = PathFinder.find_spec(part, search)
            if depth == 1 and not spec and part not in sys.modules.keys() | _LATE.sources.keys():
                spec = find_spec(part)  # an editable install may have a finder of its own
            if not spec:
                return
            search = list(spec.submodule_search_locations or ())
            path = spec.origin or str(Path(search[0], "__init__.py"))  # a namespace package has no file
            if _is_installed(path) and parts[0] != self.own_package:
                self.versions[parts[0]] = sorted(map(metadata.version, _distributions().get(parts[0], ())))
                return
            if not path.endswith(".py"):
                self.versions[module] = [hashlib.sha256(Path(path).read_bytes()).hexdigest()]
            elif module not in self.sources:
                text = decode_source(Path(path).read_bytes()) if spec.origin else ""
                self.add(Source(module, path, text, bool(search)))


def _is_installed(path: str) -> bool:
    homes = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    return any(Path(path).is_relative_to(home) for home in homes)
