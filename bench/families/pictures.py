"""Drawing, against a scan of the same features, and the report, against segmenting."""

import json
import time
from collections.abc import Iterator

from bench.data import CUSTOMERS, MAIN_SHAPES, Shape
from bench.database import database
from bench.report import Result, Within, benchmark

LARGEST_FILE = 500_000


@benchmark("plot", "what `kmeans_plot` adds to reading its source", MAIN_SHAPES)
def scatter(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)
    db.run(
        f"CREATE TABLE {table}_plotted AS SELECT kmeans_fit(%s, %s, %s) AS model",
        table,
        shape.k,
        shape.columns,
    )
    plot = db.time(f"SELECT octet_length(kmeans_plot(model, '{table}')) FROM {table}_plotted")
    # The least work that makes PostgreSQL pass over every feature of every row.
    last = "'Infinity' = ANY (x)" if shape.as_array else shape.columns[-1]
    # The plot's own scan has no parallel workers.
    with db.connection.transaction():
        db.run("SET LOCAL max_parallel_workers_per_gather = 0")
        scan = db.time(f"SELECT count({last}) FROM {table}")
    size = plot.values[0][0][0]
    yield Result(
        max(plot.seconds - scan.seconds, 0),
        "one scan",
        scan.seconds,
        Within(1),
        note=f"{plot.seconds:.3g} s in all, for {size / 1000:.0f} kB",
        holds=size < LARGEST_FILE,
    )


@benchmark("report", "`segment_report` with outcomes and a value, against segmenting", [CUSTOMERS])
def report(shape: Shape) -> Iterator[Result]:
    db = database()
    table = f"{db.load(shape)}_reported"
    db.run(f"CREATE TABLE {table} AS TABLE {db.load(shape)}")
    start = time.perf_counter()
    db.run("SELECT FROM segment_table(%s, %s, %s, key => 'id')", table, shape.k, shape.columns)
    segmenting = time.perf_counter() - start
    db.run(f"VACUUM FULL {table}")
    options = json.dumps({"outcomes": shape.columns[:2], "value": shape.columns[2]})
    page = db.time(f"SELECT octet_length(segment_report('{table}', options => '{options}'))")
    size = page.values[0][0][0]
    yield Result(
        page.seconds,
        "`segment_table`",
        segmenting,
        Within(1),
        note=f"{size / 1000:.0f} kB",
        holds=size < LARGEST_FILE,
    )
