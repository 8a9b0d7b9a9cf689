"""A table in LaTeX, with booktabs alone, that stays within the text of a one-column article.

Columns that do not fit go into a band below, and lines that do not fit into a continued table.
"""

import textwrap
from collections.abc import Iterator
from functools import partial

from recexp.core.text import for_latex, visible
from recexp.report.table import MARK, Span, Table

# In points, at \footnotesize in the 10pt `article`. The widths of characters are on the generous side.
_TEXT_WIDTH, _GAP = 345, 8
_NARROW, _CAPITAL, _WIDE, _USUAL = 2.7, 6.6, 8.8, 4.5
_BOLD = 1.13
_LINES_PER_PAGE = 40
_HEADER_LINE, _LABEL_LINE = 13, 24  # characters; longer text wraps
_COMMANDS = {"best": r"\textbf", "second": r"\underline"}


def as_latex(table: Table) -> str:
    """The folders and the audit go into comments, for the author's eyes."""
    comments = [r"Needs \usepackage{booktabs}.", table.sources, *(f"Audit: {each}" for each in table.findings)]
    text = [f"% {visible(comment)}" for comment in comments if comment]
    for number, page in enumerate(_pages(table)):
        caption = f"{table.title}, continued." if number else " ".join([f"{table.title}.", *table.notes])
        text += [r"\begin{table}[htbp]", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
        text += [rf"\caption{{{for_latex(caption)}}}"] + [rf"\label{{{table.label}}}"] * bool(
            table.label and not number
        )
        text += ["\n\\par\\medskip\n".join("\n".join(_tabular(table, *part)) for part in page), r"\end{table}"]
    return "\n".join(text) + "\n"


def _pages(table: Table) -> list[list[tuple[list[Span], list[int]]]]:
    """On each, its bands with their lines."""
    labels = sum(_column_width(table, column) for column in range(table.text_columns))
    pages: list[list[tuple[list[Span], list[int]]]] = [[]]
    used = 0
    for band in table.bands(partial(_span_width, table), _TEXT_WIDTH - labels):
        for line, cells in enumerate(table.lines):
            height = max(len(_wrapped(table, cell, column)) for column, cell in enumerate(cells))
            if used + height > _LINES_PER_PAGE:
                pages.append([])
                used = 0
            if line == 0 or not pages[-1]:
                pages[-1].append((band, []))
                used += 4  # the header
            pages[-1][-1][1].append(line)
            used += height
    return pages


def _wrapped(table: Table, text: str, column: int, is_header: bool = False) -> list[str]:
    if column < table.text_columns:
        return _wrap(text, _LABEL_LINE if table.text_columns == 1 else _LABEL_LINE * 2 // 3)
    return _wrap(text, _HEADER_LINE) if is_header else [text]


def _wrap(text: str, length: int) -> list[str]:
    return textwrap.wrap(visible(text), length) or [""]


def _heading(span: Span) -> list[str]:
    return _wrap(span.title, max(_HEADER_LINE + 2, 10 * len(span.columns)))


def _width(lines: list[str]) -> float:
    def of(char: str) -> float:
        if for_latex(char).startswith("U+"):
            return 4 * _WIDE
        if char in " .,:;il|[]()":
            return _NARROW
        return _WIDE if char in "MWm@%±" else _CAPITAL if char.isupper() or char in "+=<>#&w" else _USUAL

    return max(sum(map(of, line)) for line in lines)


def _column_width(table: Table, column: int) -> float:
    cells = [
        _width(_wrapped(table, cells[column], column)) * (_BOLD if (line, column) in table.emphasis else 1)
        for line, cells in enumerate(table.lines)
    ]
    return max(_width(_wrapped(table, table.header[column], column, is_header=True)), *cells) + _GAP


def _span_width(table: Table, span: Span) -> float:
    return max(sum(_column_width(table, column) for column in span.columns), _width(_heading(span)) + _GAP)


def _stacked(lines: list[str], alignment: str, anchor: str) -> str:
    if len(lines) == 1:
        return for_latex(lines[0])
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}" + r"\\".join(map(for_latex, lines)) + r"\end{tabular}"
    )


def _cell(table: Table, line: int, column: int) -> str:
    text = table.lines[line][column]
    if column < table.text_columns:
        text = _stacked(_wrapped(table, text, column), "l", "t")
    else:
        text = for_latex(text.replace("-", "−"))
    if text and (line, column) in table.emphasis:
        text = f"{_COMMANDS[table.emphasis[line, column]]}{{{text}}}"
    # The mark takes no room, so that the digits stay aligned.
    return text + rf"\rlap{{$^{{{MARK}}}$}}" * ((line, column) in table.marked)


def _tabular(table: Table, band: list[Span], lines: list[int]) -> Iterator[str]:
    columns = [*range(table.text_columns), *(column for span in band for column in span.columns)]
    alignment = {column: "l" if column < table.text_columns else "r" for column in columns}
    yield rf"\begin{{tabular}}{{{''.join(alignment.values())}}}"
    yield r"\toprule"
    if any(span.title for span in band):
        headings = [
            rf"\multicolumn{{{len(span.columns)}}}{{c}}{{{_stacked(_heading(span), 'c', 'b')}}}" for span in band
        ]
        yield " & ".join([""] * table.text_columns + headings) + r" \\"
        ends = [(columns.index(span.columns[0]) + 1, columns.index(span.columns[-1]) + 1) for span in band]
        yield " ".join(rf"\cmidrule(lr){{{first}-{last}}}" for first, last in ends)
    yield (
        " & ".join(_stacked(_wrapped(table, table.header[k], k, is_header=True), alignment[k], "b") for k in columns)
        + r" \\"
    )
    yield r"\midrule"
    for line in lines:
        yield " & ".join(_cell(table, line, column) for column in columns) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"
