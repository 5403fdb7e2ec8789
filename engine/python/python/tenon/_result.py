"""What a statement gives back."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _display
from ._tenon import Rows
from ._values import ArrowSchema

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Row = tuple[Any, ...]


class Result:
    """A query's rows, which are computed as they are read, or what another statement did.

    The rows can be read once: as tuples, or by any library that takes an Arrow stream. Showing a
    result uses none of them up. Closing or dropping it cancels the query.
    """

    def __init__(self, rows: Rows, string_views: bool) -> None:
        self._rows = rows
        self._string_views = string_views
        self._fetched: deque[Row] = deque()

    @property
    def columns(self) -> list[str]:
        """The columns' names, which are distinct. There are none unless this is a query."""
        return self._rows.columns

    @property
    def rows_added(self) -> int:
        """How many rows the statement or script wrote."""
        return self._rows.rows_added

    @property
    def rows_removed(self) -> int:
        """How many rows those replaced."""
        return self._rows.rows_removed

    @property
    def notices(self) -> list[str]:
        """What the statement or script has to tell that is no error."""
        return self._rows.notices

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        if not self._fetched:
            self._fetched.extend(self._rows.fetch())
        return self._fetched.popleft() if self._fetched else None

    def fetchall(self) -> list[Row]:
        """The rows that are left."""
        while batch := self._rows.fetch():
            self._fetched.extend(batch)
        rows = list(self._fetched)
        self.close()
        return rows

    def __iter__(self) -> Iterator[Row]:
        yield from iter(self.fetchone, None)
        self.close()

    def to_arrow(self) -> "pyarrow.Table":
        """All the rows, as a pyarrow table."""
        import pyarrow

        return pyarrow.table(self._completed(self._string_views))

    def to_polars(self) -> "polars.DataFrame":
        """All the rows, as a Polars frame. This does not need pyarrow."""
        import polars

        return polars.DataFrame(self._completed(string_views=True))

    def to_pandas(self) -> "pandas.DataFrame":
        """All the rows, as a pandas frame. Integers and booleans stay exact beside NULLs."""
        import pandas
        import pyarrow

        nullable = {
            pyarrow.bool_(): pandas.BooleanDtype(),
            pyarrow.int8(): pandas.Int8Dtype(),
            pyarrow.int16(): pandas.Int16Dtype(),
            pyarrow.int32(): pandas.Int32Dtype(),
            pyarrow.int64(): pandas.Int64Dtype(),
            pyarrow.uint64(): pandas.UInt64Dtype(),
        }
        table = pyarrow.table(self._completed(string_views=False))
        return table.to_pandas(types_mapper=nullable.get)

    def _completed(self, string_views: bool) -> "Result":
        """The same rows, all computed, so that no error has to pass through another library."""
        self._rows.complete()
        return Result(self._rows, string_views)

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema(self._string_views)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        requested = None if requested_schema is None else ArrowSchema(requested_schema)
        return self._rows.stream(self._string_views, requested)

    def close(self) -> None:
        """Cancels the query, and lets go of the rows that have not been read."""
        self._rows.close()
        self._fetched.clear()

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if not self.columns:
            notes = [f"note: {notice}" for notice in self.notices]
            return "\n".join(notes + self._rows.writes) or "done"
        rows = self._rows.preview(_display.ROWS_MAX + 1)
        if rows is None:
            return f"<tenon.Result with columns {self.columns}, read or closed>"
        return _display.as_text(self.columns, rows)

    def _repr_html_(self) -> str | None:
        rows = self._rows.preview(_display.ROWS_MAX + 1) if self.columns else None
        return None if rows is None else _display.as_html(self.columns, rows)
