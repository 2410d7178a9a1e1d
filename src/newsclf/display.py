"""How a result is shown: as the same tables in a terminal and in a notebook. Cells are never read as markup."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int = 1  # so many columns are text, and the others are figures

    def side(self, column: int) -> str:
        return "left" if column < self.left else "right"


Blocks = Iterator[Table | str]


class Result:
    """What a command returns."""

    def blocks(self) -> Blocks:
        """The tables and remarks to show."""
        raise NotImplementedError

    def show(self) -> None:
        """Print the result as its command does."""
        from rich import box, console, table, text

        screen = console.Console()
        screen = console.Console(width=None if screen.is_terminal else 200)
        for block in self.blocks():
            if isinstance(block, str):
                print(f"\n{block}")
                continue
            grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for column, name in enumerate(block.header):
                grid.add_column(text.Text(name), justify=block.side(column), overflow="fold")  # type: ignore[arg-type]
            for row in block.rows:
                grid.add_row(*map(text.Text, row))
            screen.print("", grid)

    def _repr_html_(self) -> str:
        parts = [f"<p><code>{escape(repr(self))}</code></p>", *map(_html, self.blocks())]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # or "$5 to $6" is set as maths


def _html(block: Table | str) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    rows = [
        "".join(f'<{tag} style="text-align:{block.side(at)}">{escape(cell)}</{tag}>' for at, cell in enumerate(row))
        for tag, row in [("th", block.header), *(("td", row) for row in block.rows)]
    ]
    head, *body = (f"<tr>{row}</tr>" for row in rows)
    return f'<table style="margin:0 0 1em"><thead>{head}</thead><tbody>{"".join(body)}</tbody></table>'
