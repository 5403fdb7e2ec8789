"""A result's first rows, for a prompt or a notebook."""

import html

ROWS_MAX = 20
_CHARACTERS_MAX = 60


def as_text(columns: list[str], rows: list[list[str]]) -> str:
    lines = [[_shown(cell) for cell in line] for line in [columns, *rows[:ROWS_MAX]]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*table, f"({_count(rows)})"])


def as_html(columns: list[str], rows: list[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        inner = "".join(f"<{tag}>{html.escape(_shown(cell))}</{tag}>" for cell in cells)
        return f"<tr>{inner}</tr>"

    body = "".join(line("td", row) for row in rows[:ROWS_MAX])
    # The classes keep a notebook from typesetting the text between two dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", columns)}</thead>'
        f"<tbody>{body}</tbody></table><small>{_count(rows)}</small>"
    )


def _shown(text: str) -> str:
    """Short, and with no control character for a terminal to obey."""
    start = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:_CHARACTERS_MAX])
    return start if len(text) <= _CHARACTERS_MAX else f"{start}..."


def _count(rows: list[list[str]]) -> str:
    if len(rows) > ROWS_MAX:
        return f"the first {ROWS_MAX} rows"
    return "1 row" if len(rows) == 1 else f"{len(rows)} rows"
