"""Bucketed, sorted tables whose joins are merges, with HiveQL and Arrow.

>>> db = tenon.connect("warehouse")
>>> db.create_table("orders", frame, clustered_by="id", buckets=8)
>>> db.sql("SELECT * FROM orders WHERE id = ?", [7]).to_polars()
"""

from ._connection import Connection, connect
from ._result import Result
from ._tenon import EngineError, Error, InvalidError, UnsupportedError, __version__

__all__ = [
    "Connection",
    "EngineError",
    "Error",
    "InvalidError",
    "Result",
    "UnsupportedError",
    "__version__",
    "connect",
]
