"""Times Tenon beside DuckDB, Polars and ClickHouse on the jobs in jobs.py, and checks that their
answers agree. Tables and timings are kept, so one engine can be timed again by itself."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import duckdb

from engines import ENGINES, Engine, Rows
from jobs import JOBS, TABLES, Generated, Job

SAMPLING_SECONDS = 2.0
SAMPLES_MAX = 15
DEFAULT_ENGINES = ["tenon", "duckdb", "polars", "clickhouse"]
SETTINGS = {"clickhouse": {"query_plan_join_shard_by_pk_ranges": "1"}}


def source(table: Generated, rows: int, root: Path, suffix: str = "parquet") -> list[Path]:
    """The files that hold a table's rows in no order, one for each append."""
    folder = root / "source" / f"{table.name}-{suffix}"
    files = [folder / f"{number}.{suffix}" for number in range(table.appends)]
    if not files[-1].exists():
        folder.mkdir(parents=True, exist_ok=True)
        count = max(int(rows * table.share), 10)
        for number, file in enumerate(files):
            numbers = f"range({number}, {count}, {table.appends}) r(i)"
            select = f"SELECT {table.select.format(rows=rows)} FROM {numbers}"
            duckdb.execute("SET enable_progress_bar = false")
            duckdb.execute(f"COPY ({select} ORDER BY hash(i, 9)) TO '{file}'")
    return files


def evict(folder: Path) -> None:
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def canonical(rows: Rows) -> list[list[str]]:
    """Sums of doubles differ in their last digits, and engines print numbers differently."""

    def text(value: object) -> str:
        try:
            return f"{float(str(value)):.9g}"
        except ValueError:
            return str(value)

    return sorted([text(value) for value in row] for row in rows)


def action(name: str, engine: Engine, job: Job, rows: int, root: Path) -> Callable[[], Rows | None]:
    """Does what a sample needs beforehand, and returns what is timed."""
    sql, result = job.spellings.get(name, job.sql), replace(TABLES[job.tables[0]], name="result")
    match job.kind:
        case "print":
            return lambda: engine.print(sql)
        case "insert":
            return lambda: engine.insert(result, sql)
        case "csv":
            files = source(TABLES[job.tables[0]], rows, root, "csv")
            return lambda: engine.load(result, files)
        case "compact":
            files = source(TABLES[job.tables[0]], rows, root)
            if name == "tenon":
                engine.load(result, files)
            return lambda: engine.compact(result, files)
        case "cold":
            evict(engine.home)
    return lambda: engine.query(sql)


def measure(name: str, job: Job, rows: int, root: Path) -> dict[str, object]:
    home = root / name
    home.mkdir(parents=True, exist_ok=True)
    tables = [TABLES[table] for table in job.tables]
    engine = ENGINES[name](home, tables, SETTINGS.get(name))
    for table in tables:
        loaded = root / f"{name}-{table.name}.loaded"
        if job.kind not in ("csv", "compact") and not loaded.exists():
            engine.load(table, source(table, rows, root))
            loaded.touch()
    if job.kind == "query":
        action(name, engine, job, rows, root)()
    times: list[float] = []
    # A second run would find a peer's own cache warm.
    while len(times) < (1 if job.kind == "cold" else SAMPLES_MAX) and sum(times) < SAMPLING_SECONDS:
        run = action(name, engine, job, rows, root)
        start = time.perf_counter()
        answer = run()
        if job.kind in ("insert", "csv", "compact"):
            os.sync()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), "answer": canonical(answer or [])}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--engines", nargs="+", default=DEFAULT_ENGINES, choices=list(ENGINES))
    parser.add_argument("--jobs", nargs="+", choices=[job.name for job in JOBS])
    parser.add_argument("--dir", type=Path, default=Path.home() / ".cache/tenon-wide")
    options = parser.parse_args()
    root, agreed = options.dir / str(options.rows), True
    for job in (job for job in JOBS if job.name in (options.jobs or [job.name])):
        record = root / f"{job.name}.json"
        found = json.loads(record.read_text()) if record.exists() else {}
        for name in options.engines:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                found[name] = process.submit(measure, name, job, options.rows, root).result()
            record.write_text(json.dumps(found))
        seconds = {name: result["seconds"] for name, result in found.items()}
        peers = [time for name, time in seconds.items() if name != "tenon"]
        lead = f"=> {min(peers) / seconds['tenon']:.1f}x" if peers and "tenon" in seconds else ""
        cells = "  ".join(f"{name} {time:.4f}" for name, time in seconds.items())
        same = len({json.dumps(result["answer"]) for result in found.values()}) == 1
        print(f"{job.name:20} {cells} {lead}{'' if same else '  THE ANSWERS DIFFER'}", flush=True)
        agreed &= same
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
