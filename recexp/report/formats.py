"""A table for a terminal, in Markdown and in LaTeX."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from recexp.core.text import for_latex, for_markdown, visible
from recexp.report.tables import Table

_LATEX_LINE = 16  # characters; longer labels wrap


def for_terminal(table: Table) -> RenderableType:
    grid = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, name in enumerate(table.header):
        if position < table.text_columns:
            grid.add_column(Text(name), overflow="fold")
        else:  # numbers keep their width, and labels wrap
            width = max(len(name), *(len(line[position]) for line in table.lines))
            grid.add_column(Text(name), justify="right", width=width, no_wrap=True)
    for position, line in enumerate(table.lines):
        grid.add_row(*(Text(visible(cell)) for cell in line), style="bold green" if position == table.best else None)
    parts: list[RenderableType] = [Text(visible(table.title), "bold"), grid]
    if table.notes or table.sources:
        parts.append(Text(visible(" ".join([*table.notes, table.sources]).strip()), "dim"))
    if table.findings:
        audit = RichTable.grid(padding=(0, 1))
        audit.add_column(style="yellow")
        audit.add_column(overflow="fold")
        for finding in table.findings:
            audit.add_row("!", Text(visible(finding)))
        parts += [Text("Audit", "bold yellow"), audit]
    return Group(*parts, "")


def as_markdown(table: Table) -> str:
    rule = ["---" if position < table.text_columns else "---:" for position in range(len(table.header))]
    rows = [[for_markdown(cell) for cell in line] for line in (table.header, *table.lines)]
    if table.best is not None:
        rows[table.best + 1] = [cell and f"**{cell}**" for cell in rows[table.best + 1]]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))
    audit = "\n".join(f"- Audit: {for_markdown(finding)}" for finding in table.findings)
    notes = for_markdown(" ".join([*table.notes, table.sources]).strip())
    return "\n\n".join(filter(None, (f"### {for_markdown(table.title)}", grid, notes, audit))) + "\n"


def as_latex(table: Table) -> str:
    """A booktabs table. The folders and the audit go into comments, for the author's eyes."""

    def latex_row(cells: list[str], is_best: bool = False) -> str:
        escaped = [
            for_latex(cell if k < table.text_columns else cell.replace("-", "−").replace("test−", "test-"))
            for k, cell in enumerate(cells)
        ]
        for k, cell in enumerate(cells):
            if is_best and cell:
                escaped[k] = rf"\textbf{{{escaped[k]}}}"
            if k < table.text_columns and len(cell) > _LATEX_LINE:
                escaped[k] = rf"\parbox[t]{{0.19\linewidth}}{{\raggedright {escaped[k]}\strut}}"
        return " & ".join(escaped) + r" \\"

    columns = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            *([f"% {visible(table.sources)}"] if table.sources else []),
            *(f"% Audit: {visible(finding)}" for finding in table.findings),
            r"\begin{table}[htbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{for_latex(' '.join([table.title + '.', *table.notes]))}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            latex_row(table.header),
            r"\midrule",
            *(latex_row(line, position == table.best) for position, line in enumerate(table.lines)),
            r"\bottomrule",
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )
