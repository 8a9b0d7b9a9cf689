"""What all figures share: their look, their legend and how they are saved."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recexp.core.text import for_matplotlib

_DPI = 110
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#7F3C8D")
_MARKERS = "os^Dv"
_PANEL = (4.6, 3.3)
_MARGIN = {"left": 0.8, "right": 0.2, "top": 0.5, "bottom": 0.6}
_LEGEND_LINE = 0.22
_LEGEND_CHARACTERS_PER_INCH = 13
MOST_SERIES = 24


def styles() -> Iterator[dict[str, Any]]:
    for colour, marker in zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)):
        yield {"color": colour, "marker": marker, "markersize": 4}


def short(text: str, width: int = 60) -> str:
    return for_matplotlib(text if len(text) <= width else text[: width - 1] + "…")


class Drawing:
    """Panels side by side with one legend below. The layout is fixed, since solving one doubles the time."""

    def __init__(self, title: str, *axis_labels: tuple[str, str]) -> None:
        self.width = max(len(axis_labels) * _PANEL[0], 6.4)
        self.figure = Figure(dpi=_DPI)
        self.panels: list[Axes] = list(self.figure.subplots(1, len(axis_labels), squeeze=False)[0])
        self.title, self._legend = title, dict[str, Any]()
        for panel, (x, y) in zip(self.panels, axis_labels, strict=True):
            panel.set_xlabel(short(x))
            panel.set_ylabel(short(y))
            panel.spines[["top", "right"]].set_visible(False)
            panel.locator_params(nbins=6)
            panel.grid(alpha=0.25)

    def name(self, artist: Any, label: str) -> None:
        self._legend.setdefault(short(label), artist)

    def finished(self) -> Figure:
        longest = max(map(len, self._legend), default=1) + 8
        columns = max(int(self.width * _LEGEND_CHARACTERS_PER_INCH / longest), 1)
        legend_height = _LEGEND_LINE * -(-len(self._legend) // columns) + 0.1
        height = _PANEL[1] + legend_height + 0.4
        self.figure.set_size_inches(self.width, height)
        self.figure.subplots_adjust(
            left=_MARGIN["left"] / self.width,
            right=1 - _MARGIN["right"] / self.width,
            top=1 - _MARGIN["top"] / height,
            bottom=(_MARGIN["bottom"] + legend_height) / height,
            wspace=0.26,
        )
        title = textwrap.fill(short(self.title, 150), int(self.width * 12))
        self.figure.text(0.5, 1 - 0.1 / height, title, ha="center", va="top")
        if self._legend:
            self.figure.legend(
                self._legend.values(), list(self._legend), loc="lower center", ncols=columns, frameon=False, fontsize=9
            )
        return self.figure


def image_bytes(figure: Figure, form: str = "png") -> bytes:
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(stream, format=form, metadata={"Software": "recexp"} if form == "png" else None)
    return stream.getvalue()


def is_our_png(path: Path) -> bool:
    return path.is_file() and b"Software\0recexp" in path.read_bytes()
