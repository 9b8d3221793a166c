"""Fitting k-means, against the peers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import peers
from bench.data import CUSTOMERS, MAIN_SHAPES, NARROW, Matrix, Shape, matrix, median_sse
from bench.database import database
from bench.engine import Effort, Engine, vector_levels
from bench.report import Faster, Result, benchmark
from bench.timing import fastest, measure

ITERATIONS = 30
# These show whether the speed holds away from the main shapes.
OTHER_SHAPES = (
    Shape("many_clusters", 200_000, 2, 200),
    Shape("few_clusters", 500_000, 50, 3),
    Shape("thousand_clusters", 100_000, 8, 1_000),
    Shape("one_feature", 1_000_000, 1, 5),
    Shape("small", 1_000, 8, 5),
    Shape("large", 5_000_000, 8, 8),
)
# With few clusters, reading the table takes much of a peer's whole time.
FIT_GOALS = {"customers": 4, "few_clusters": 1.2, "one_feature": 1}


def excess_sse(rows: Matrix, ours: list[Matrix], theirs: list[Matrix]) -> float:
    return median_sse(rows, ours) / median_sse(rows, theirs) - 1


@benchmark(
    "iterations", f"{ITERATIONS} Lloyd iterations from the same start, engine alone", MAIN_SHAPES
)
def lloyd(shape: Shape) -> Iterator[Result]:
    rows = matrix(shape)
    start = rows[np.random.default_rng(0).choice(shape.rows, shape.k, replace=False)]
    engine = Engine(rows)
    peer = fastest(peers.lloyd(rows, start, ITERATIONS))
    goal = Faster(4 if shape in (NARROW, CUSTOMERS) else 2)

    def iterate(level: int, _seed: int) -> tuple[Matrix, int]:
        return engine.lloyd(level, start, ITERATIONS)

    for width, level in vector_levels().items():
        ours = measure(partial(iterate, level))
        centres, done = ours.values[0]
        excess = excess_sse(rows, [centres], peer.values[:1])
        note = f"{done} iterations, SSE {excess:+.3%}"
        yield Result(ours.seconds, peer.name, peer.seconds, goal, width, note, abs(excess) < 1e-3)


@benchmark("fit", "`kmeans_fit` on a table, against a fit in memory", MAIN_SHAPES + OTHER_SHAPES)
def default_fit(shape: Shape) -> Iterator[Result]:
    rows, db = matrix(shape), database()
    table = db.load(shape)
    ours = measure(lambda seed: db.centroids(table, shape.k, shape.columns, seed=seed))
    peer = fastest(peers.estimators(rows, shape.k))
    excess = excess_sse(rows, ours.values, peer.values)
    goal = Faster(FIT_GOALS.get(shape.name, 2))
    yield Result(
        ours.seconds, peer.name, peer.seconds, goal, note=f"SSE {excess:+.2%}", holds=excess <= 1e-3
    )


@benchmark("fast", '`"effort": "fast"`, engine alone, against the default of faiss', MAIN_SHAPES)
def fast_fit(shape: Shape) -> Iterator[Result]:
    rows = matrix(shape)
    engine = Engine(rows)
    peer = measure(peers.faiss_fit(rows, shape.k))
    for width, level in vector_levels().items():
        ours = measure(partial(engine.fit, level, shape.k, Effort.FAST))
        excess = excess_sse(rows, ours.values, peer.values)
        note = f"SSE {excess:+.2%}"
        yield Result(ours.seconds, "faiss", peer.seconds, Faster(1), width, note, excess < 0)
