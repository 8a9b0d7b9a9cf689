"""What the tables over several datasets and metrics say of their columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from recexp.core.text import in_a_sentence
from recexp.report.comparison import Comparison
from recexp.report.experiments import Group
from recexp.report.tables import reading_notes

MISSING = "–"


def label_for(columns: list[Comparison], *more: str) -> str:
    """For LaTeX: the same for the same question, and another for another table."""
    group = columns[0].group
    words = [group.task.name, *dict.fromkeys(each.metric.name for each in columns), *more]
    return "tab:" + re.sub("[^A-Za-z0-9]+", "-", "-".join(words + ["median"] * (group.estimate == "median")))


def about_the_columns(columns: list[Comparison], titles: Mapping[Group, str]) -> Iterator[str]:
    splits = defaultdict(list)
    for group in titles:
        splits[group.manifest.split.words].append(group.data.title)
    yield "; ".join(f"{in_a_sentence(datasets)}: {words}" for words, datasets in splits.items()) + "."
    has_seeds = any(len(each.manifest.spec.seed) > 1 for group in titles for each in group.experiments)
    if repeats := ["folds"] * any(len(group.folds) > 1 for group in titles) + ["seeds"] * has_seeds:
        yield f"Figures are means over {' and '.join(repeats)}."
    notes: dict[str, list[str]] = defaultdict(list)
    for each in columns:
        notes[titles[each.group]] += [part for note in reading_notes(each) for part in re.split(r"(?<=\.) ", note)]
    yield from _where_they_hold(notes)


def _where_they_hold(said: dict[str, list[str]]) -> list[str]:
    """Each sentence once. One that is not said of all datasets starts with its own."""
    datasets = defaultdict(list)
    for title, sentences in said.items():
        for sentence in dict.fromkeys(sentences):
            datasets[sentence].append(title)
    return [text if len(own) == len(said) else f"{in_a_sentence(own)}: {text}" for text, own in datasets.items()]


def sources_of(columns: list[Comparison], titles: Mapping[Group, str]) -> tuple[list[str], list[str]]:
    """The audit's findings, and the folders."""
    findings: dict[str, list[str]] = defaultdict(list)
    for each in columns:
        findings[titles[each.group]] += each.findings
    return _where_they_hold(findings), list(dict.fromkeys(folder for group in titles for folder in group.folders))
