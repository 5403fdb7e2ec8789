"""Loads and times a peer for tenon-bench, which starts it in the folder of the tables.
It speaks the protocol of src/worker/mod.rs: the job is its argument, and it answers in JSON."""

import json
import os
import resource
import sys
import threading
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from engines import PEERS, Peer, Table

# Whatever a peer prints must not be taken for an answer.
ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def send(kind: str, content: object) -> None:
    print(json.dumps({kind: content}), file=ANSWERS, flush=True)


def peak_rss_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        raise LookupError(f"{package} is not installed for {sys.executable}") from None


def load(peer: Peer, table: Table) -> dict[str, object]:
    files = sorted(Path("parquet", table.name).glob("*.parquet"))
    os.sync()
    start = time.perf_counter()
    peer.load(table, files)
    # Tenon's commit is durable, so a peer's load must reach the disk too.
    os.sync()
    seconds, peak = time.perf_counter() - start, peak_rss_bytes()
    [(rows,)] = peer.query(f"SELECT count(*) FROM {table.name}")
    size = peer.stored_bytes(table)
    return {"rows": int(str(rows)), "bytes": size, "seconds": seconds, "peak_rss_bytes": peak}


def sample(peer: Peer, sql: str, time_limit: float) -> dict[str, object]:
    def stop() -> None:
        send(
            "Done",
            {"status": "stopped", "seconds": [time_limit], "peak_rss_bytes": peak_rss_bytes()},
        )
        os._exit(0)

    alarm = threading.Timer(time_limit, stop)
    alarm.start()
    try:
        start = time.perf_counter()
        rows = peer.query(sql)
        seconds = time.perf_counter() - start
    finally:
        alarm.cancel()
    lines = ("\t".join("NULL" if value is None else str(value) for value in row) for row in rows)
    return {
        "status": "finished",
        "answer": "\n".join(lines),
        "seconds": [seconds],
        "peak_rss_bytes": peak_rss_bytes(),
    }


def work(job: dict[str, Any]) -> None:
    kind, home = PEERS[job["engine"]], Path(job["engine"])
    if job["task"] == "version":
        send("Done", version(kind.package))
        return
    home.mkdir(exist_ok=True)
    tables = [Table(**fields) for fields in job["tables"]]
    peer = kind(home, tables, job["settings"], job["threads"])
    if job["task"] == "load":
        send("Done", load(peer, tables[0]))
        return
    while True:
        send("Done", sample(peer, job["sql"], job["time_limit"]))
        if not sys.stdin.readline():
            return


if __name__ == "__main__":
    try:
        work(json.loads(sys.argv[1]))
    except Exception as error:
        send("Failed", str(error))
