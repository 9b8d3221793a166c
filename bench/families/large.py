"""k-means past cluster.max_memory, and on shards."""

import re
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from bench.data import Shape
from bench.database import Database, database
from bench.report import Result, Within, benchmark

LARGE = Shape("large", 30_000_000, 8, 8)
SHARDED = Shape("sharded", 8_000_000, 8, 8)
LIMIT_MEGABYTES = 256
SHARDS = 2
POLL_SECONDS = 0.002
# The default scaling takes its caps from a sample, so two routes' SSEs would differ in their unit.
STANDARD = '{"scale": "standard"}'


def fit_query(table: str, shape: Shape) -> str:
    columns = ",".join(shape.columns)
    fit = f"kmeans_fit('{table}', {shape.k}, '{{{columns}}}', '{STANDARD}')"
    return f"SELECT sse FROM kmeans_summary({fit})"


def private_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) / 1024


def peak_private_megabytes(db: Database, query: str) -> float:
    """The kernel's own peak counts shared buffers too, so this one is polled."""
    pid = db.connection.info.backend_pid
    peak = 0.0
    running = threading.Thread(target=db.run, args=[query])
    running.start()
    while running.is_alive():
        peak = max(peak, private_megabytes(pid))
        time.sleep(POLL_SECONDS)
    return peak


@benchmark("past_memory", f"`kmeans_fit` under a limit of {LIMIT_MEGABYTES} MB", [LARGE])
def past_memory(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)
    query = fit_query(table, shape)
    db.run("SET cluster.max_memory = '16GB'")
    [(in_memory,)] = db.run(query)
    db.reconnect()
    db.run(f"SET cluster.max_memory = '{LIMIT_MEGABYTES}MB'")
    peak = peak_private_megabytes(db, query)
    ours = db.time(query)
    scan = db.time(f"SELECT {', '.join(f'sum({x})' for x in shape.columns)} FROM {table}")
    db.reconnect()
    [(sse,)] = ours.values[0]
    yield Result(ours.seconds, "a parallel scan of the columns", scan.seconds, Within(8), "time")
    yield Result(peak, "the limit", LIMIT_MEGABYTES, Within(1.2), "private memory", unit="MB")
    yield sse_result(sse, "the fit in memory", in_memory)


def sse_result(sse: float, against: str, theirs: float) -> Result:
    return Result(sse, against, theirs, Within(1.001), "SSE", f"{sse / theirs - 1:+.3%}", unit="")


def traffic_megabytes(db: Database) -> float:
    return int(subprocess.check_output(["sh", "-c", db.traffic_command])) / 2**20


def spread_over_shards(db: Database, table: str, shape: Shape) -> None:
    columns = ", ".join(["id int", *(f"{x} float8" for x in shape.columns)])
    db.run("CREATE EXTENSION dblink")
    db.run(f"CREATE TABLE shards ({columns}) PARTITION BY HASH (id)")
    for i in range(SHARDS):
        server = f"shard{i + 1}"
        db.run("SELECT dblink_exec(%s, %s)", server, f"CREATE TABLE {server} ({columns})")
        db.run(
            f"CREATE FOREIGN TABLE {server} PARTITION OF shards"
            f" FOR VALUES WITH (MODULUS {SHARDS}, REMAINDER {i})"
            f" SERVER {server} OPTIONS (batch_size '1000')"
        )
    db.run(f"INSERT INTO shards TABLE {table}")


@benchmark("shards", f"`kmeans_fit` on {SHARDS} shards", [SHARDED])
def on_shards(shape: Shape) -> Iterator[Result]:
    db = Database(shards=SHARDS)
    table = db.load(shape)
    spread_over_shards(db, table, shape)
    db.run("SET cluster.max_memory = '4GB'")
    [(single,)] = db.run(fit_query(table, shape))
    db.reconnect()
    [(sse,)] = db.run(fit_query("shards", shape))
    pushed = traffic_megabytes(db)
    db.reconnect()
    db.run("SELECT count(s) FROM (SELECT * FROM shards OFFSET 0) s")
    pulled = traffic_megabytes(db)
    share = f"{pushed / pulled:.2%}"
    yield Result(pushed, "reading every row", pulled, Within(0.02), "traffic", share, unit="MB")
    yield sse_result(sse, "a single server", single)
