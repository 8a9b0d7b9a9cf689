"""`recexp recommend`."""

import csv
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from recexp.cli import console
from recexp.cli.settings import nested, pointing_to_set
from recexp.core.errors import InputError
from recexp.core.exports import write_table
from recexp.core.outputs import Output
from recexp.data.ratings import Ratings
from recexp.models.rating_model import Model
from recexp.models.recommender import Recommender
from recexp.models.registry import plugin_error_context
from recexp.models.saving.model_file import load_model
from recexp.serving.history_files import read_histories
from recexp.serving.rule_files import Rule, read_rule


class Whom(NamedTuple):
    """The options that say whose lists are wanted."""

    users: list[str] | None
    ratings_file: Path | None
    baskets: list[str] | None
    guests: bool


class RuleFiles(NamedTuple):
    only: list[Path] | None
    exclude: list[Path] | None

    @property
    def paths(self) -> list[Path]:
        return [*(self.only or ()), *(self.exclude or ())]

    def read(self, train: Ratings, settings: dict[str, Any]) -> dict[str, list[Rule]]:
        """The arguments for `recommend` or `similar`. It takes the keys for these files out of `settings`."""
        rules = {}
        for option, paths in self._asdict().items():
            if paths:
                changes = settings.pop(option) if isinstance(settings.get(option), dict) else {}
                with pointing_to_set(f"{option}."):
                    rules[option] = [read_rule(train, path, changes) for path in paths]
        return rules


def recommend(
    model_file: Path,
    whom: Whom,
    top: int,
    rule_files: RuleFiles,
    seen: str | None,
    by: str | None,
    min_ratings: int | None,
    out: Path | None,
    plugin: str | None,
    changes: list[str] | None,
    force: bool,
) -> None:
    console.announce_compiling()
    inputs = (model_file, whom.ratings_file, *rule_files.paths)
    output = Output(out, "a file of recommendations", force, inputs) if out else None
    model, settings = load_model(model_file, plugin), nested(changes)
    if by and not isinstance(model, Model):
        raise InputError(f"--by is for rating models, and {model.name} has one order only. Leave it out.")
    arguments: dict[str, Any] = {**rule_files.read(model.train, settings), **({"by": by} if by else {})}
    if whom.ratings_file:
        with pointing_to_set():
            arguments["ratings"] = read_histories(model.train, whom.ratings_file, settings, model.needs_ratings)
    baskets = [_items_in(basket, model.train) for basket in whom.baskets or ()]
    if len(baskets) == 1:
        arguments["basket"] = baskets[0]
    elif baskets:
        arguments["baskets"] = dict(enumerate(baskets, 1))
    with plugin_error_context(type(model)):
        frame = model.recommend(whom.users, top, guests=whom.guests, seen=seen, min_ratings=min_ratings, **arguments)
    write_table([frame], output, console.note)
    _explain(frame, model)


def _items_in(basket: str, train: Ratings) -> list[str]:
    """Commas part the ids, and an id that holds one stands in double quotes."""
    if train.positions("item", [basket])[0] >= 0:
        return [basket]
    return [item for row in csv.reader(basket.splitlines(), skipinitialspace=True) for item in row if item.strip()]


def _explain(frame: pd.DataFrame, model: Recommender) -> None:
    for note in frame.attrs["notes"]:
        console.note(note)
    if frame.attrs.get("by") == "liked":
        console.note(
            f"ranked by the chance that the user takes an item × the chance of a rating of {model.least_relevant:g} or "
            "more; --by rating gives the order of the predictions alone"
        )
    if count := frame.attrs["unknown_items"]:
        console.note(f"{count:,} unknown item(s) left out of the new histories: the model does not know their ids")
    if count := frame.attrs["unknown_users"]:
        by_bias = frame.attrs.get("by") == "rating" and not model.fitted_for.task.scores_lists
        items = "the items with the highest bias" if by_bias else "the most popular items"
        if "fallback" in frame:
            console.note(f"{count:,} history(s) without a known item got {items}, marked in the column fallback")
        else:
            console.note(f"{count:,} unknown user(s) got the fallback: {items}")
    if count := frame.attrs["earlier_ratings"]:
        console.note(f"the new rows were added to the {count:,} that the model has of the same user(s)")
    if frame.attrs["min_ratings"] > 1:
        console.note(f"items with under {frame.attrs['min_ratings']} ratings are not recommended; see --min-ratings")
