"""`make seal`: declare that the scoring code, as it now is, gives each revision the scores that it always had.

Until then, edited code counts in every trial's identity, so nothing stored before the edit is reused.
"""

import json
import math
import sys
import tempfile
from typing import Any

import recexp
from recexp.core.files import source_digest
from recexp.models.registry import BUILT_IN, SCORING_CODE, SEALED, find_algorithm

_DATA = {"name": "synthetic", "users": 150, "items": 80, "ratings": 3000}
_SAME = {True: 1e-5, False: 3e-3}  # CPUs differ in the last digits, which may swap two items of a list
_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "CF": [{"based_on": ["item", "user"], "baseline": ["means", "damped"]}],
    "MF-ALS": [{"solver": ["cg", "exact"]}],
    "CF_MF2.0": [{"init": ["constant", "random"], "weight_mean": [False, True]}],
    "KNN": [
        {"similarity": ["cosine", "adjusted_cosine", "centred_cosine", "corated_cosine", "msd", "pearson_baseline"]},
        {"center": ["mean", "none", "zscore", "baseline"], "based_on": "both"},
    ],
    "BayesMF": [{"sweeps": 12, "likelihood": ["gaussian", "ordinal"], "time_effects": [True, False]}],
    "Blend": [{"of": ["Baseline", "NSVD"]}],
}


def fingerprints() -> dict[str, dict[str, Any]]:
    """Per algorithm, its revision and the sum of its scores on a small dataset."""
    raters = [name for name in BUILT_IN if issubclass(find_algorithm(name).model, recexp.Model)]
    sums: dict[str, float] = {}
    for task, metric, names in (("rating", "rmse", raters), ("ranking", "ndcg", sorted(BUILT_IN.keys() - raters))):
        entries = [{"name": name, **params} for name in names for params in _VARIANTS.get(name, [{}])]
        spec = {"task": task, "dataset": _DATA, "split": "holdout", "algorithms": entries}
        with tempfile.TemporaryDirectory() as folder:
            sums |= recexp.run(spec, folder, figures=False).groupby("algorithm")[metric].sum().to_dict()
    return {
        name: {
            "revision": find_algorithm(name).model.revision,
            "scores": round(sums[name], 8),
            "within": _SAME[name in raters],
        }
        for name in BUILT_IN
    }


def unannounced_changes(now: dict[str, dict[str, Any]]) -> list[str]:
    sealed = json.loads(SEALED.read_bytes())["algorithms"]
    same_revision = [name for name in now if sealed.get(name, {}).get("revision") == now[name]["revision"]]
    return [
        name
        for name in same_revision
        if not math.isclose(now[name]["scores"], sealed[name]["scores"], rel_tol=now[name]["within"])
    ]


def main() -> None:
    now = fingerprints()
    if changed := unannounced_changes(now):
        sys.exit(f"The scores of {', '.join(changed)} changed. Raise `revision`, and say so in CHANGELOG.md.")
    SEALED.write_text(json.dumps({"code": source_digest(*SCORING_CODE), "algorithms": now}, indent=1) + "\n")


if __name__ == "__main__":
    main()
