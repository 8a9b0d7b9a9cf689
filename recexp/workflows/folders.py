"""Which folder a spec's results on a dataset go into."""

import itertools
from collections.abc import Collection
from pathlib import Path

from recexp.core.text import for_file_name
from recexp.experiment.manifest import Manifest
from recexp.experiment.plan import Plan
from recexp.experiment.spec.spec import Spec
from recexp.experiment.store import ON_A_DATASET, Store

_SOURCE_KEYS = ("name", "path", "test_path")


def folder_of(spec: Spec, out: Path | None) -> Path:
    return out or Path("results") / spec.name


def stores_in_use(spec: Spec, out: Path | None) -> dict[Store, Manifest]:
    """The spec's folder and those inside it. One that another experiment wrote is refused."""
    top = Store(folder_of(spec, out))
    _check_owner(top, spec)
    stores = [top, *map(Store, sorted(top.folder.glob(f"{ON_A_DATASET}*")))]
    found = {store: manifest for store in stores if (manifest := store.usable_manifest())}
    for store, manifest in found.items():
        if manifest.spec.keys:
            _check_owner(store, spec)
    return found


def store_for(plan: Plan, out: Path | None, taken: Collection[Store] = ()) -> Store:
    """The one that has the spec's results on this dataset; or else its folder, or a new one inside that."""
    spec, top = plan.spec, folder_of(plan.spec, out)
    in_use = stores_in_use(spec, out)
    own = [store for store, manifest in in_use.items() if store not in taken and _is_about(manifest, plan)]
    own.sort(key=lambda store: in_use[store].spec.key != spec.key)  # a list may have one dataset twice
    name = ON_A_DATASET + for_file_name(plan.data.title)
    folders = itertools.chain(
        () if spec.keys else [top], [top / name], (top / f"{name}-{k}" for k in itertools.count(2))
    )
    free = (store for store in map(Store, folders) if store not in in_use and store not in taken)
    _check_owner(store := own[0] if own else next(free), spec)
    return store


def _check_owner(store: Store, spec: Spec) -> None:
    store.check_owner(spec.name, spec.path if spec.is_named_by_file else None)


def _is_about(manifest: Manifest, plan: Plan) -> bool:
    """A file that has grown, or is read with other options, is still the same dataset."""
    spec = plan.spec
    if manifest.spec.key != spec.key and manifest.spec.key in spec.keys:
        return False  # another element of the list has it
    is_same_source = all(manifest.spec.dataset.get(key) == getattr(spec.dataset, key) for key in _SOURCE_KEYS)
    return is_same_source or manifest.data.digest == plan.data.digest
