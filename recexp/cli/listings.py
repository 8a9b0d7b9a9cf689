"""`recexp algorithms` and `recexp datasets`."""

from typing import Any, Literal, get_args, get_origin

from recexp.cli import console
from recexp.core.text import as_typed, visible
from recexp.data import named

_MAIN_PARAMETERS = ("N", "K")


def algorithms(name: str | None) -> None:
    from recexp.models.registry import BUILT_IN, find_algorithm

    if name is None:
        lines = []
        for model in (find_algorithm(each).model for each in BUILT_IN):
            fields = model.Params.model_fields
            defaults = " ".join(f"{key}={fields[key].default}" for key in _MAIN_PARAMETERS if key in fields)
            lines.append((model.name, defaults, _summary(model)))
        console.print_grid(("Algorithm", "Defaults", "What it is"), lines)
        console.note("`recexp algorithms NAME` lists an algorithm's parameters.")
        return
    model = find_algorithm(name).model
    console.print_grid(None, [(model.name, _summary(model))])
    console.output.print()
    lines = []
    for key, field in model.Params.model_fields.items():
        choices = f"{' | '.join(get_args(field.annotation))}; " if get_origin(field.annotation) is Literal else ""
        lines.append((key, as_typed(field.default), choices + (field.description or "")))
    console.print_grid(("Parameter", "Default", "Meaning"), lines)


def _summary(model: Any) -> str:
    return (model.__doc__ or "").strip().split("\n")[0].replace("`", "")


def datasets() -> None:
    for name, entry in named.DATASETS.items():
        located = named.find(name)
        state = "downloaded on first use" if entry.url else "missing; local files only"
        if located:
            state = "present (rebuilt)" if located.is_rebuilt else "present"
        place = located.path if located else named.folder_of(name)
        console.print_text(f"{name}: {state}\n  {visible(place)}\n  {entry.credit}\n")
    console.print_text(f"{named.SYNTHETIC}: generated from a seed; never stored\n")
