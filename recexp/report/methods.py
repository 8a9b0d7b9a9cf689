"""A methods paragraph, written from what was run."""

from typing import Any

from recexp.core.text import as_typed
from recexp.report.comparison import Comparison
from recexp.report.experiments import Experiment


def methods_paragraph(comparison: Comparison) -> str:
    group, data = comparison.group, comparison.group.data
    sentences = [
        f"We used {data.title}: {data.ratings:,} ratings by {data.users:,} users of {data.items:,} items.",
        f"In preparing it: {'; '.join(data.notes)}." if data.notes else "",
        f"The split was {group.split_words}, giving {group.n_test:,} test ratings.",
        "Test pairs with an unseen user or item were predicted by a damped bias baseline."
        if group.manifest.split.cold == "keep" and group.task.needs_ratings
        else "",
        *comparison.task.notes(group.folds[0].scale),
    ]
    for experiment in group.experiments:
        opening = f"In {experiment.manifest.name}: " if len(group.experiments) > 1 else ""
        sentences.append(opening + _protocol(experiment))
    if comparison.reference:
        sentences.append(
            f"Differences in {comparison.metric.title} from {comparison.reference.label} are paired by user; "
            "their 95% intervals and p-values come from a leave-one-user-out jackknife, and the p-values carry "
            "Holm's correction."
        )
    hardware, versions = group.manifest.hardware, group.manifest.versions
    sentences.append(
        f"Experiments ran with recexp {versions['recexp']} on Python {versions['python']} ({hardware['cpu']}, "
        f"{hardware['jobs']} job(s)); times cover one fit and its predictions, without compilation."
    )
    return " ".join(filter(None, sentences))


def _protocol(experiment: Experiment) -> str:
    spec, validation = experiment.manifest.spec, experiment.manifest.split.validation
    selection = (
        f"Within each fold, {validation * 100:g}% of the training rows chose parameters and epochs by "
        f"{experiment.manifest.select_by.title}, then the model was refitted on all training rows; test ratings "
        "chose nothing."
        if validation
        else "There was no validation: nothing was chosen, and the last epoch counts."
    )
    clipping = f" Predictions were {'' if spec.clip else 'not '}clipped to the scale." * (spec.task == "rating")
    entries, seeds = "; ".join(map(_entry, spec.algorithms)), ", ".join(map(str, spec.seed))
    return f"We ran {entries}. {selection}{clipping} Model seeds: {seeds}."


def _entry(entry: dict[str, Any]) -> str:
    def described(key: str, value: Any) -> str:
        if isinstance(value, dict):
            return f"{key} from {value['low']:g} to {value['high']:g}{' on a log scale' * value['log']}"
        return f"{key} = {as_typed(value)}"

    skipped = ("name", "label", "trials")
    words = [
        described(k, v)
        for k, v in entry.items()
        if k not in skipped and v is not None and (k, v) != ("estimate", "mean")
    ]
    if "trials" in entry:
        words.append(f"{entry['trials']} trials of Optuna's TPE per fold")
    name = entry["name"] + (f" as “{entry['label']}”" if entry["label"] != entry["name"] else "")
    return name + (f" ({', '.join(words)})" if words else "")
