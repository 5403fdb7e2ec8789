"""Threads, Ctrl-C, forks and the end of a process. Nothing here ends unless it is stopped."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pytest

import tenon

ENDLESS = "FROM range(0, 9000000000000000000)"
SILENT = f"SELECT sum(value % 7) AS k {ENDLESS}"


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    """A process that a script starts in the background ignores the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def interrupted(call):
    """Presses Ctrl-C from a Python thread, which can run only if the call releases the GIL."""
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        try:
            call()
        except Exception:
            # A library reports a cancelled stream in its own way, and the interrupt follows.
            time.sleep(0.01)
    timer.join()


@pytest.mark.parametrize(
    "read", [tenon.Result.fetchall, tenon.Result.to_arrow, repr, pa.table, pl.DataFrame]
)
def test_ctrl_c_stops_a_query(db, read):
    result = db.sql(SILENT)
    interrupted(lambda: read(result))
    with pytest.raises(tenon.Error, match="cancelled|has been read"):
        result.fetchall()
    assert db.sql("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.sql(f"INSERT OVERWRITE TABLE t {SILENT}; DROP TABLE t"),
        lambda db: db.sql(f"{SILENT}; DROP TABLE t"),
        lambda db: db.insert("t", db.sql(SILENT), overwrite=True),
        lambda db: db.insert("t", db.sql(f"SELECT value AS k {ENDLESS}"), overwrite=True),
    ],
)
def test_ctrl_c_leaves_a_table_as_it_was(db, write):
    db.create_table("t", pa.table({"k": [1]}), clustered_by="k", buckets=2)
    interrupted(lambda: write(db))
    assert db.sql("SELECT * FROM t").fetchall() == [(1,)]


def test_a_dropped_result_stops_its_query_and_no_other(warehouse):
    def threads():
        return set(os.listdir("/proc/self/task"))

    before = threads()
    with tenon.connect(warehouse, threads=2) as db:
        silent, half_read = db.sql(SILENT), db.sql(f"SELECT value {ENDLESS}")
        kept = db.sql("SELECT value FROM range(0, 100000)")
    assert half_read.fetchone() == (0,)
    del silent, half_read
    assert len(kept.fetchall()) == 100_000
    while threads() - before:
        time.sleep(0.01)


def test_threads_share_a_connection(db):
    def work(k):
        db.insert("t", pa.table({"k": [k] * 10}))
        return db.sql("SELECT count(*) FROM t WHERE k = ?", [k]).fetchall()

    db.sql("CREATE TABLE t (k INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(12))) == [[(10,)]] * 12


def run(script, warehouse):
    command = [sys.executable, "-c", f"import os, sys, tenon; path = sys.argv[1]\n{script}"]
    done = subprocess.run([*command, warehouse], capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_forked_process_needs_its_own_connection(warehouse):
    script = """
db = tenon.connect(path)
db.sql("CREATE TEMPORARY TABLE mine AS SELECT 1 AS k; CREATE TABLE t (k INT)")
result = db.sql("SELECT * FROM mine")
if os.fork() == 0:
    for call in [lambda: db.sql("SELECT 1"), result.fetchall]:
        try:
            call()
        except tenon.InvalidError as error:
            print("after a fork" in str(error))
    del db, result, call
    tenon.connect(path).sql("INSERT INTO t SELECT 2")
    sys.exit()
assert os.wait()[1] == 0
print(result.fetchall(), db.sql("SELECT * FROM mine, t").fetchall())
"""
    assert run(script, warehouse) == ["True", "True", "[(1,)] [(1, 2)]"]


def test_a_process_ends_with_a_query_running_and_needs_no_other_package(warehouse):
    script = f"""
running = tenon.connect(path).sql({SILENT!r})
print(tenon.connect(path).sql("SELECT ?", [1]).fetchall())
print({{"numpy", "pandas", "polars", "pyarrow"}} & set(sys.modules))
"""
    assert run(script, warehouse) == ["[(1,)]", "set()"]
