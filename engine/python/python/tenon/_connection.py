"""A session over one warehouse."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from . import _values
from ._result import Result
from ._tenon import InvalidError, Session
from ._values import ArrowStream, Parameters

Columns = str | Sequence[str]
Path = str | os.PathLike[str]

_THREADS_MAX = 1024
# A smaller number is far likelier to lack its unit than to mean bytes.
_MEMORY_LIMIT_MIN = 2**20


def connect(
    warehouse: Path,
    *,
    threads: int | None = None,
    memory_limit: int | None = None,
    temp_dir: Path | None = None,
    settings: Mapping[str, object] | None = None,
    string_views: bool = True,
) -> "Connection":
    """Opens a warehouse. If its folder does not exist, the first write creates it.

    threads: how many work at once. By default, one for each core.
    memory_limit: the bytes to stay within. By default, half of the machine's.
    temp_dir: where rows that do not fit in memory go. By default, under the warehouse.
    settings: what SET would set. A key that starts with `hivevar:` names a variable.
    string_views: whether results hold Arrow's string and binary views, which need no copy.
    """
    if threads is not None and not 1 <= threads <= _THREADS_MAX:
        raise InvalidError(f"threads must be from 1 to {_THREADS_MAX}")
    if (
        isinstance(memory_limit, str)
        or memory_limit is not None
        and memory_limit < _MEMORY_LIMIT_MIN
    ):
        raise InvalidError("memory_limit is in bytes, and at least 1 MiB; 2 * 2**30 is 2 GiB")
    path = _folder(warehouse)
    spills = None if temp_dir is None else _folder(temp_dir)
    assigned = [(key, _values.text(value) or "") for key, value in (settings or {}).items()]
    return Connection(Session(path, threads, memory_limit, spills, assigned), path, string_views)


class Connection:
    """Settings, a current database and temporary tables, over one warehouse. See `connect`.

    Threads may share a connection. Its statements then take turns, and its results are read side
    by side.
    """

    def __init__(self, session: Session, path: str, string_views: bool) -> None:
        self._session = session
        self._path = path
        self._string_views = string_views
        self._lock = threading.RLock()
        self._is_busy = False

    def sql(self, text: str, parameters: Parameters = ()) -> Result:
        """Runs a statement, or a script, and gives the last statement's result.

        A change is complete when this returns. A query's rows are computed as they are read.
        `parameters` has a value for each `?`, or is a dict with one for each `:name`.
        """
        values = _values.typed_all(parameters)
        with self._turn() as session:
            return Result(session.run(text, values), self._string_views)

    def insert(
        self,
        table: str,
        data: ArrowStream,
        *,
        overwrite: bool = False,
        partition: Mapping[str, object] | None = None,
    ) -> int:
        """Adds a data frame or any Arrow stream to a table, and says how many rows it had.

        All the rows are written or none is. Columns are matched by name, and converted as by
        INSERT. `partition` gives every partition column a value, in place of the data's own.
        `overwrite` replaces the table's rows, or those of each partition that is written.
        """
        rows = _values.stream(data)
        clause = [(name.lower(), _values.text(value)) for name, value in (partition or {}).items()]
        with self._turn() as session:
            return session.insert(table, rows, clause, overwrite).rows_added

    def create_table(
        self,
        table: str,
        data: ArrowStream,
        *,
        clustered_by: Columns = (),
        buckets: int | None = None,
        sorted_by: Columns | None = None,
        partitioned_by: Columns = (),
    ) -> int:
        """Creates a table with the columns and rows of `data`, and says how many rows it has.

        With `clustered_by` and `buckets`, it is bucketed, and sorted by the same columns unless
        `sorted_by` names others. The table appears with all its rows, or not at all.
        """
        keys = _names(clustered_by)
        layout = None
        if keys or buckets is not None or sorted_by:
            if not keys or buckets is None or buckets < 1:
                raise InvalidError("a bucketed table needs clustered_by, and buckets of 1 or more")
            layout = (keys, keys if sorted_by is None else _names(sorted_by), buckets)
        rows = _values.stream(data)
        with self._turn() as session:
            return session.create_table(table, rows, _names(partitioned_by), layout).rows_added

    def close(self) -> None:
        """Ends the session and drops its temporary tables. Its results can still be read."""
        with self._turn() as session:
            session.close()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tenon.Connection to {self._path!r}>"

    @contextmanager
    def _turn(self) -> Iterator[Session]:
        # In a forked process, the lock may be held by a thread that is not there.
        self._session.check_process()
        with self._lock:
            if self._is_busy:
                raise InvalidError(
                    "this connection is in the middle of a statement; to run another from within "
                    "that one's data, open a second connection"
                )
            try:
                self._is_busy = True
                yield self._session
            finally:
                self._is_busy = False


def _folder(path: Path) -> str:
    """From the root, so that a connection stays with it when the program changes directory."""
    if "://" in os.fspath(path):
        raise InvalidError(f"{path} is a URL; give the path of a local or mounted folder")
    return os.path.abspath(os.path.expanduser(path))


def _names(columns: Columns) -> list[str]:
    return [name.lower() for name in ([columns] if isinstance(columns, str) else columns)]
