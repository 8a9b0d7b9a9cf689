"""`recexp datasets`."""

from recexp.cli import console
from recexp.core.text import visible
from recexp.data import named


def datasets() -> None:
    for name, entry in named.DATASETS.items():
        located = named.find(name)
        state = "downloaded on first use" if entry.urls else "missing; local files only"
        if located:
            state = "present (rebuilt)" if located.is_rebuilt else "present"
        place = located.path if located else named.folder_of(name)
        console.print_text(f"{name}: {state}\n  {visible(place)}\n  {entry.credit}\n")
    console.print_text(f"{named.SYNTHETIC}: generated from a seed; never stored\n")
