"""Python's values and data frames, in the forms that the native module takes."""

import os
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any, Protocol

from ._tenon import InvalidError

Parameters = Sequence[object] | Mapping[str, object]
# A parameter's kind, and its value.
Typed = tuple[str, object]


class ArrowStream(Protocol):
    """Anything with Arrow's stream interface, such as a table or a data frame."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowSchema:
    """A schema's capsule, as an object with Arrow's schema interface."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_schema__(self) -> object:
        return self._capsule


def typed_all(parameters: Parameters) -> list[Typed] | dict[str, Typed]:
    if isinstance(parameters, Mapping):
        return {name: typed(value) for name, value in parameters.items()}
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
        raise TypeError("parameters are a list, a tuple or a dict; put a single value in a list")
    return [typed(value) for value in parameters]


def typed(given: object) -> Typed:
    match value := _builtin(given):
        case None:
            return "null", None
        case bool():
            return "boolean", value
        case int() if -(2**63) <= value < 2**63:
            return "integer", int(value)
        case int() | Decimal():
            return "decimal", str(Decimal(value))
        case float():
            return "double", value
        case str():
            return "text", str.__str__(value)
        case os.PathLike():
            return "text", os.fsdecode(value)
        case bytes() | bytearray() | memoryview():
            return "binary", bytes(value)
        case datetime():
            if value.utcoffset() is not None:
                value = value.astimezone(timezone.utc)
            return "timestamp", value.replace(tzinfo=None).isoformat(" ")
        case date():
            return "date", value.isoformat()
        case list() | tuple() | set() | frozenset():
            return "list", [typed(item) for item in value]
    raise TypeError(f"a parameter cannot be of type {type(given).__name__}")


def _builtin(value: object) -> object:
    """One of NumPy's or pandas' scalars as Python's own. Neither is imported for this."""
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if pandas and isinstance(value, pandas.Timestamp):
        return _builtin(value.to_datetime64())
    if numpy and isinstance(value, numpy.datetime64) and isinstance(value.item(), int):
        micros = value.astype("datetime64[us]")
        if micros != value or isinstance(micros.item(), int):
            raise InvalidError(f"{value} is finer than TIMESTAMP's microseconds, or out of range")
        return micros.item()
    if numpy and isinstance(value, numpy.generic) and not isinstance(value, numpy.timedelta64):
        return value.item()
    return value


def text(value: object) -> str | None:
    """A value as a PARTITION clause or a SET would spell it."""
    kind, plain = typed(value)
    if kind in ("binary", "list"):
        raise TypeError(f"a partition or a setting cannot be of type {type(value).__name__}")
    if kind == "boolean":
        return str(plain).lower()
    return None if plain is None else str(plain)


def stream(data: Any) -> ArrowStream:
    """The rows to write. No library is imported to find out whose they are."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame | pandas.Series):
        data = _of_pandas(pandas.DataFrame(data))
    elif polars and isinstance(data, polars.DataFrame | polars.LazyFrame | polars.Series):
        data = _of_polars(polars, data.to_frame() if isinstance(data, polars.Series) else data)
    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(
        data, pyarrow.Table | pyarrow.RecordBatch | pyarrow.RecordBatchReader
    ):
        data = _of_pyarrow(pyarrow, data)
    is_column = pyarrow and isinstance(data, pyarrow.ChunkedArray)
    if is_column or not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(data).__name__} is no data frame or Arrow stream of rows; "
            "make one, as with pyarrow.table(data)"
        )
    rows: ArrowStream = data
    return rows


def _of_pandas(frame: Any) -> Any:
    """Each level of the index that has a name is a column, unless it repeats one."""
    import pandas
    import pyarrow

    def is_repeated(name: object) -> bool:
        return name in frame and pandas.Index(frame[name]).equals(
            frame.index.get_level_values(name)
        )

    if levels := [name for name in frame.index.names if name is not None and not is_repeated(name)]:
        frame = frame.reset_index(level=levels)
    return pyarrow.Table.from_pandas(frame, preserve_index=False)


def _of_polars(polars: Any, frame: Any) -> Any:
    # Polars gives a column of untyped NULLs a buffer, which Arrow's specification does not.
    frame = frame.lazy().cast({polars.Null: polars.String}).collect()
    for name, dtype in frame.schema.items():
        # Arrow has no such integers, and would get an object's address.
        if dtype in (polars.Object, polars.Int128):
            raise InvalidError(f"column {name} is of type {dtype}; convert it, or leave it out")
    return frame


def _of_pyarrow(pyarrow: Any, data: Any) -> Any:
    schema = data.schema
    for name, of in zip(schema.names, schema.types, strict=True):
        values = of.value_type if pyarrow.types.is_dictionary(of) else of
        # These are numbers, whose meaning a table would lose.
        if getattr(values, "extension_name", None) == "pandas.period":
            raise InvalidError(f"column {name} holds periods; convert it with dt.to_timestamp()")

    def checked(batch: Any) -> Any:
        """pyarrow hands on any batch, and its bytes would be read as the declared types."""
        if (batch.schema.names, batch.schema.types) != (schema.names, schema.types):
            raise InvalidError(f"a batch has\n{batch.schema}\nbut its reader declares\n{schema}")
        return batch

    is_reader = isinstance(data, pyarrow.RecordBatchReader)
    return pyarrow.RecordBatchReader.from_batches(schema, map(checked, data)) if is_reader else data
