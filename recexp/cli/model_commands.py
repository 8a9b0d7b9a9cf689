"""The options of the commands that save a model or use one. As in app.py, each imports its work late."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from recexp.cli.options import (
    Exclude,
    Folder,
    Force,
    Jobs,
    ModelFile,
    Only,
    OtherData,
    OutFile,
    Plugin,
    ReadChanges,
    SpecChanges,
    set_option,
)
from recexp.core.errors import InputError


def fit(
    model: Annotated[Path, Option(metavar="FILE", help="The file in which to save the model.")],
    spec: Annotated[Path | None, Argument(metavar="[SPEC.yaml]", help="The spec whose winner is trained.")] = None,
    like: Annotated[
        Path | None, Option(metavar="MODEL", help="In place of a spec, train this saved model's settings on --dataset.")
    ] = None,
    algorithm: Annotated[
        str | None, Option(metavar="LABEL", help="Choose only among the configurations with this label.")
    ] = None,
    out: Folder = None,
    jobs: Jobs = None,
    dataset: OtherData = None,
    changes: SpecChanges = None,
    plugin: Plugin = None,
    force: Force = False,
) -> None:
    """Train the best configuration on all the data, and save it.

    It runs the spec, reusing stored trials, and takes the configuration with the best validation score. With --like and
    --dataset, it runs no experiment, and trains a saved model's settings on newer data.

    Example: recexp fit spec.yaml --algorithm KNN --model best.model
    """
    from recexp.cli.fit import fit, fit_like, read_spec

    if spec and not (like or plugin):
        fit(read_spec(spec, changes, dataset), model, algorithm, out, jobs, force)
    elif like and dataset and not (spec or algorithm or out):
        fit_like(like, plugin, dataset, changes, model, jobs, force)
    else:
        raise InputError("give either SPEC.yaml, with any --algorithm and --out; or --like MODEL and --dataset FILE.")


def predict(
    model: ModelFile,
    pairs_file: Annotated[
        Path, Argument(metavar="PAIRS_FILE", help="A table with a user, an item and optionally a time on each row.")
    ],
    out: OutFile = None,
    user_features: Annotated[
        Path | None, Option(metavar="FILE", help="The features of users that are new since the fit.")
    ] = None,
    item_features: Annotated[
        Path | None, Option(metavar="FILE", help="The features of items that are new since the fit.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add the parts of each score, and its neighbours.")] = False,
    interval: Annotated[
        float | None,
        Option(metavar="SHARE", help="Add BayesMF's interval that should hold this share of the ratings, such as 0.9."),
    ] = None,
    plugin: Plugin = None,
    force: Force = False,
    changes: ReadChanges = None,
) -> None:
    """Predict ratings with a saved model.

    The output has the columns `user,item,prediction,fallback`, in the order of the pairs. `fallback` marks a pair whose
    user or item the model does not know.

    Example: recexp predict best.model pairs.csv --out predictions.csv
    """
    from recexp.cli.predict import predict

    features = {"user_features": user_features, "item_features": item_features}
    predict(model, pairs_file, features, out, explain, interval, plugin, changes, force)


def recommend(
    model: ModelFile,
    user: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Make a list for this user. Repeat it for several. [default: all users]"),
    ] = None,
    ratings: Annotated[
        Path | None,
        Option(metavar="FILE", help="Make a list for each user of this file. A known user's rows join their history."),
    ] = None,
    basket: Annotated[
        list[str] | None,
        Option(metavar="A,B,C", help="Make a list for these items, oldest first. Repeat it for several baskets."),
    ] = None,
    no_guests: Annotated[
        bool, Option("--no-guests", help="Make no lists for a log's guests, whose ids start with `session:`.")
    ] = False,
    top: Annotated[int, Option(metavar="N", help="The number of items in each list.")] = 10,
    only: Only = None,
    exclude: Exclude = None,
    seen: Annotated[
        Literal["exclude", "allow"] | None,
        Option(help="Whether a list may repeat the user's own items. [default: as in the model's spec]"),
    ] = None,
    by: Annotated[
        Literal["liked", "rating"] | None,
        Option(
            help="How a rating model orders the items. `rating` uses its predictions alone, and `liked` "
            "also weighs the chance that the user takes an item at all. [default: liked, or rating "
            "for a ranking spec's model]"
        ),
    ] = None,
    min_ratings: Annotated[
        int | None,
        Option(metavar="N", help="List no item with fewer training rows. [default: 5 to 20 with --by rating, else 1]"),
    ] = None,
    out: OutFile = None,
    plugin: Plugin = None,
    force: Force = False,
    changes: ReadChanges = None,
) -> None:
    """List the best items for users or baskets.

    The output has the columns `user,rank,item,score`, and `prediction` if the model predicts ratings. The saved model
    never changes.

    Example: recexp recommend best.model --top 5 --out lists.csv
    """
    from recexp.cli.recommend import RuleFiles, Whom, recommend

    whom, rule_files = Whom(user, ratings, basket, guests=not no_guests), RuleFiles(only, exclude)
    recommend(model, whom, top, rule_files, seen, by, min_ratings, out, plugin, changes, force)


def similar(
    model: ModelFile,
    item: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Make a list for this item. Repeat it for several. [default: all items]"),
    ] = None,
    top: Annotated[int, Option(metavar="N", help="The number of similar items in each list.")] = 10,
    only: Only = None,
    exclude: Exclude = None,
    min_ratings: Annotated[
        int | None, Option(metavar="N", help="List no item with fewer training rows. [default: 1]")
    ] = None,
    out: OutFile = None,
    plugin: Plugin = None,
    force: Force = False,
    changes: Annotated[
        list[str] | None, set_option("Say how to read a file of items, as in `only.encoding=cp1252`.")
    ] = None,
) -> None:
    """List each item's most similar items.

    The output has the columns `item,rank,similar,score`. Scores can be compared within one list, but not between
    models.

    Example: recexp similar best.model --top 5 --out similar.csv
    """
    from recexp.cli.recommend import RuleFiles
    from recexp.cli.similar import similar

    similar(model, item, top, RuleFiles(only, exclude), min_ratings, out, plugin, changes, force)
