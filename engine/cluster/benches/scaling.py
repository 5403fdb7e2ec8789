"""Times joins on a scheduler and one-thread executors on loopback, beside a single process.

It exits with 1 if an answer differs, or if a second executor speeds the payload join too little.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

SPEED_UP_GOAL = 1.6
JOINED = "FROM a JOIN b ON a.id = b.id"
COUNT = f"SELECT count(*) {JOINED}"
TARGET = "DROP TABLE IF EXISTS c PURGE; CREATE TABLE c (id {}, name STRING) CLUSTERED BY (id) "
INSERT = f"SORTED BY (id) INTO 10 BUCKETS; INSERT INTO c SELECT a.id, b.name {JOINED}"
JOBS = {
    "one task": "SELECT count(*) FROM a",
    "count": COUNT,
    "count, in small tasks": f"SET tenon.cluster.task.rows=200000; {COUNT}",
    "payload": f"SELECT sum(if(a.name = b.name, 1, 0)), max(b.stamp) {JOINED}",
    "count, shuffled": f"SET tenon.join.strategy=reduce-side; {COUNT}",
    "insert, same buckets": TARGET.format("INT") + INSERT,
    "insert, shuffled": TARGET.format("BIGINT") + INSERT,
}


def table(name: str, rows: int, buckets: int) -> str:
    """The statements that make a table of unique keys, which are all in any larger one."""
    return f"""
        CREATE TABLE {name} (id INT, name STRING, stamp STRING)
        CLUSTERED BY (id) SORTED BY (id) INTO {buckets} BUCKETS;
        INSERT INTO {name} SELECT id, substr(md5(string(id % 1000003)), 1, 12),
            from_unixtime(1400000000 + pmod(id * 7919, 30000000))
        FROM (SELECT value * 40 + pmod(value * value, 37) id FROM range(0, {rows})) t;"""


def run(command: list[str], sql: str) -> str:
    return subprocess.check_output([*command, "-S", "-e", sql], text=True)


def timed(commands: dict[str, list[str]], sql: str, runs: int) -> dict[str, float]:
    """Each command's median seconds after a warm-up. They take turns, since speed drifts."""
    seconds: dict[str, list[float]] = {title: [] for title in commands}
    answers = set()
    for _ in range(1 + runs):
        for title, command in commands.items():
            started = time.perf_counter()
            answer = run(command, sql)
            seconds[title].append(time.perf_counter() - started)
            answers.add(answer or run(command, "SELECT count(*), sum(id), max(name) FROM c"))
    if len(answers) > 1:
        sys.exit(f"The answers differ: {sql} gives {answers}")
    return {title: statistics.median(times[1:]) for title, times in seconds.items()}


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    """Runs a part of a cluster, and gives the last word of the line that says it is ready."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", default="target/release/tenon", help="built with clusters")
    parser.add_argument("--rows", type=int, default=50_000_000, help="in the larger table")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--dir", type=Path, help="keeps the tables for the next run")
    options = parser.parse_args()

    with ExitStack() as stack:
        folder = options.dir or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tenon = [options.tenon, "--warehouse", str(folder / str(options.rows))]
        if not run(tenon, "SHOW TABLES"):
            run(tenon, table("a", options.rows * 4 // 5, 10) + table("b", options.rows, 5))

        commands = {f"`--threads {n}`": [*tenon, "--threads", str(n)] for n in (1, 2)}
        for count, title in enumerate(("one executor", "two executors"), start=1):
            address = stack.enter_context(serving([*tenon, "cluster", "scheduler", "--port", "0"]))
            executor = [*tenon, "--threads", "1", "cluster", "executor", "--scheduler", address]
            for _ in range(count):
                stack.enter_context(serving(executor))
            commands[title] = [*tenon, "--cluster", address]

        print(f"| job | tasks | {' | '.join(commands)} |\n{'| --- ' * (2 + len(commands))}|")
        results = {}
        for job, sql in JOBS.items():
            results[job] = timed(commands, sql, options.runs)
            *setup, last = sql.split(";")
            plan = run(commands["two executors"], ";".join([*setup, f"EXPLAIN {last}"]))
            tasks = " + ".join(re.findall(r"(\d+) tasks?\b", plan))
            cells = [f"{1000 * seconds:,.0f}" for seconds in results[job].values()]
            print(f"| {job} | {tasks} | {' | '.join(cells)} |", flush=True)

    speed_up = results["payload"]["one executor"] / results["payload"]["two executors"]
    print(f"\nTimes are in ms. A second executor makes the payload join {speed_up:.2f}x as fast.")
    return 0 if speed_up >= SPEED_UP_GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
