"""k-means inside queries, against what PostgreSQL needs just to hand over the rows."""

import re
from collections.abc import Iterator
from pathlib import Path

from bench.data import CUSTOMERS, MAIN_SHAPES, NARROW, WIDE, Shape
from bench.database import database
from bench.report import Faster, Result, Within, benchmark

GROUP_ROWS = 10
MEGABYTE = 2**20


@benchmark("window", "`kmeans(...) OVER ()`", (NARROW, CUSTOMERS, WIDE))
def window(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)

    def over(call: str) -> float:
        return db.time(f"SELECT sum(c) FROM (SELECT {call} OVER () AS c FROM {table}) s").seconds

    ours = over(f"kmeans({shape.array}, {shape.k})")
    yield Result(ours, "`count(array) OVER ()`", over(f"count({shape.array})"), Within(1.3))
    if shape == NARROW:
        db.run("CREATE EXTENSION postgis")
        postgis = over(f"ST_ClusterKMeans(ST_MakePoint(x1, x2, x3), {shape.k})")
        yield Result(ours, "`ST_ClusterKMeans`", postgis, Faster(4))


@benchmark("groups", "`kmeans_agg` over 100,000 groups of 10 rows, k = 3", (NARROW, CUSTOMERS))
def groups(shape: Shape) -> Iterator[Result]:
    db = database()
    source = f"{db.load(shape)} GROUP BY id / {GROUP_ROWS}"

    def grouped(call: str) -> float:
        return db.time(f"SELECT count(a) FROM (SELECT {call} AS a FROM {source}) s").seconds

    ours = grouped(f"kmeans_agg({shape.array}, 3)")
    yield Result(ours, "`array_agg`", grouped(f"array_agg({shape.array})"), Within(4))


@benchmark("predict", "`kmeans_predict`, the model joined from a table", (NARROW, CUSTOMERS, WIDE))
def predict(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)
    db.run(
        f"CREATE TABLE {table}_model AS"
        f" SELECT kmeans_agg({shape.array}, {shape.k}) AS model FROM {table}"
    )
    db.run(f"ANALYZE {table}_model")
    # The planner makes the scan parallel and the join not, and plans are not what is compared.
    db.run("SET max_parallel_workers_per_gather = 0")
    ours = db.time(
        f"SELECT count(kmeans_predict(model, {shape.array})) FROM {table}, {table}_model"
    )
    scan = db.time(f"SELECT count({shape.array}) FROM {table}")
    db.run("RESET max_parallel_workers_per_gather")
    yield Result(ours.seconds, "a scan that builds the array", scan.seconds, Within(1.5))


def process_megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


@benchmark("memory", "peak memory of `kmeans_fit`", MAIN_SHAPES)
def memory(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)
    # A new backend first maps the table's shared buffers, which are not the fit's memory.
    db.reconnect()
    db.run("SET max_parallel_workers_per_gather = 0")
    db.run(f"SELECT count({shape.array}) FROM {table}")
    db.centroids(f"SELECT * FROM {table} LIMIT 10", 2, shape.columns)
    pid = db.connection.info.backend_pid
    before = process_megabytes(pid, "VmRSS")
    db.centroids(table, shape.k, shape.columns)
    peak = process_megabytes(pid, "VmHWM") - before
    db.reconnect()
    budget = shape.rows * (1.5 * 8 * shape.features + 40) / MEGABYTE
    yield Result(peak, "1.5× the features + 40 bytes a row", budget, Within(1), unit="MB")
