"""DBSCAN and HDBSCAN as whole SQL calls, against PostGIS and against scikit-learn in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import sklearn.cluster
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score

from bench.data import Matrix
from bench.database import database
from bench.options import options
from bench.report import Faster, Result, Within, benchmark
from bench.timing import Timing

MIN_ROWS = 10
MIN_SIZE = 50

# The peers differ from us on tied rows, and on border rows that two clusters reach.
LEAST_AGREEMENT = 0.99


@dataclass(frozen=True)
class Blobs:
    """Ten Gaussian blobs of unit spread, whose centres have a spread of 4."""

    rows: int
    features: int
    radius: float

    def __str__(self) -> str:
        return f"{self.rows // 1000}k_by_{self.features}"

    @property
    def array(self) -> str:
        return f"ARRAY[{', '.join(f'x{j}' for j in range(self.features))}]"


FLAT = Blobs(1_000_000, 2, 0.03)
DEEP = Blobs(250_000, 5, 0.6)


@cache
def load(blobs: Blobs) -> tuple[str, Matrix]:
    random = np.random.default_rng([blobs.rows, blobs.features])
    centres = random.normal(0, 4, (10, blobs.features))
    rows = random.normal(centres[random.integers(10, size=blobs.rows)])
    columns = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(rows.T)}
    database().create(f"blobs_{blobs}", {"id": np.arange(blobs.rows, dtype=np.int32), **columns})
    return f"blobs_{blobs}", rows


def window_query(table: str, call: str) -> str:
    return f"SELECT max(label) FROM (SELECT {call} OVER () AS label FROM {table}) labelled"


def labels_of(table: str, call: str) -> NDArray[np.int64]:
    return np.array(database().run(f"SELECT {call} OVER () FROM {table} ORDER BY id")).ravel()


def once[T](run: Callable[[], T]) -> Timing[T]:
    """One run, since each peer takes seconds."""
    timing = Timing[T]("")
    timing.run(lambda _: run())
    return timing


def dbscan_call(blobs: Blobs, radius: float) -> str:
    return f"dbscan({blobs.array}, {radius}, {MIN_ROWS})"


@benchmark("dbscan", "`dbscan`, against scikit-learn in memory", [FLAT, DEEP])
def dbscan_like_scikit(blobs: Blobs) -> Iterator[Result]:
    table, rows = load(blobs)
    call = dbscan_call(blobs, blobs.radius)
    ours = database().time(window_query(table, call))
    peer = sklearn.cluster.DBSCAN(blobs.radius, min_samples=MIN_ROWS, n_jobs=options.threads)
    theirs = once(lambda: peer.fit(rows))
    labels, core = labels_of(table, call), peer.core_sample_indices_
    same = bool(np.array_equal(labels == 0, peer.labels_ == -1)) and (
        adjusted_rand_score(labels[core], peer.labels_[core]) == 1
    )
    note = "the same noise and core clusters" if same else "other clusters"
    yield Result(ours.seconds, "scikit-learn", theirs.seconds, Faster(10), note=note, holds=same)


@benchmark("dbscan_postgis", "`dbscan`, against `ST_ClusterDBSCAN` on a stored geometry", [FLAT])
def dbscan_like_postgis(blobs: Blobs) -> Iterator[Result]:
    table, _ = load(blobs)
    database().run("CREATE EXTENSION IF NOT EXISTS postgis")
    database().run(f"CREATE TABLE geometries AS SELECT ST_MakePoint(x0, x1) AS spot FROM {table}")
    database().run("VACUUM ANALYZE geometries")
    ours = database().time(window_query(table, dbscan_call(blobs, blobs.radius)))
    query = window_query("geometries", f"ST_ClusterDBSCAN(spot, {blobs.radius}, {MIN_ROWS})")
    theirs = once(lambda: database().run(query))
    counts = ours.values[0][0][0], theirs.values[0][0][0] + 1
    note = f"{counts[0]} and {counts[1]} clusters"
    yield Result(ours.seconds, "PostGIS", theirs.seconds, Faster(15), note=note)


@benchmark("dbscan_everything", "`dbscan` at a radius that covers everything", [FLAT, DEEP])
def dbscan_of_everything(blobs: Blobs) -> Iterator[Result]:
    table, _ = load(blobs)
    wide, usual = (
        database().time(window_query(table, dbscan_call(blobs, radius))).seconds
        for radius in (1000, blobs.radius)
    )
    yield Result(wide, "our usual radius", usual, Within(1.5))


@benchmark(
    "hdbscan",
    "`hdbscan`, against scikit-learn in memory",
    [Blobs(50_000, 2, 0), Blobs(50_000, 5, 0)],
)
def hdbscan_like_scikit(blobs: Blobs) -> Iterator[Result]:
    table, rows = load(blobs)
    call = f"""hdbscan({blobs.array}, {MIN_SIZE}, '{{"min_rows": {MIN_ROWS}}}')"""
    ours = database().time(window_query(table, call))
    peer = sklearn.cluster.HDBSCAN(MIN_SIZE, MIN_ROWS, n_jobs=options.threads, copy=True)
    theirs = once(lambda: peer.fit(rows))
    agreement = adjusted_rand_score(labels_of(table, call), peer.labels_)
    note, holds = f"adjusted Rand index {agreement:.4f}", agreement >= LEAST_AGREEMENT
    yield Result(ours.seconds, "scikit-learn", theirs.seconds, Faster(30), note=note, holds=holds)


@benchmark("hdbscan_long", "`hdbscan`, against our own single linkage", [FLAT, DEEP])
def hdbscan_of_many_rows(blobs: Blobs) -> Iterator[Result]:
    table, _ = load(blobs)
    single = f"""linkage({blobs.array}, 10, '{{"method": "single"}}')"""
    ours, linked = (
        database().time(window_query(table, call)).seconds
        for call in (f"hdbscan({blobs.array}, {MIN_ROWS})", single)
    )
    yield Result(ours, "our single linkage", linked, Within(1.5))
