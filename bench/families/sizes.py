"""Balanced k-means: against an exact solver in a Lloyd loop, the free fit, and known optima."""

import json
from collections.abc import Iterator

import numpy as np
import ot
from sklearn.cluster import kmeans_plusplus

from bench.data import Matrix, Shape, matrix
from bench.database import database
from bench.options import options
from bench.report import Faster, Result, Within, benchmark
from bench.timing import Timing, measure

TERRITORIES = Shape("territories", 20_000, 2, 20)
MILLION = Shape("million", 1_000_000, 8, 20)
BEST_SSE = {"s1": 1.08875e13, "s2": 1.42793e13}
SEEDS = 20


def fit_sse(table: str, k: int, columns: list[str], seed: int, balanced: bool = True) -> float:
    settings = json.dumps({"scale": "none", "seed": seed, "balanced": balanced})
    query = "SELECT sse FROM kmeans_summary(kmeans_fit(%s, %s, %s, %s::jsonb))"
    return float(database().run(query, table, k, columns, settings)[0][0])


def transport_lloyd(rows: Matrix, k: int, seed: int) -> float:
    """The SSE once an iteration gains under 0.001%. k must divide the number of rows."""
    centres = kmeans_plusplus(rows, k, random_state=seed)[0]
    size, last = len(rows) / k, np.inf
    while True:
        costs = ot.dist(rows, centres)
        plan = ot.emd(np.ones(len(rows)), np.full(k, size), costs, numItermax=10**9)
        sse = float((plan * costs).sum())
        if sse >= last * (1 - 1e-5):
            return sse
        centres, last = plan.T @ rows / size, sse


@benchmark("sizes", "`kmeans_fit` with `balanced`", [TERRITORIES])
def against_pot(shape: Shape) -> Iterator[Result]:
    table = database().load(shape)
    ours = measure(lambda seed: fit_sse(table, shape.k, shape.columns, seed))
    peer = Timing[float]("POT's `emd` in a Lloyd loop")
    peer.finish(lambda seed: transport_lloyd(matrix(shape), shape.k, seed), options.repeats)
    excess = float(np.median(ours.values) / np.median(peer.values)) - 1
    note = f"SSE {excess:+.3%}"
    yield Result(ours.seconds, peer.name, peer.seconds, Faster(10), note=note, holds=excess <= 0)


@benchmark("sizes", "`kmeans_fit` with `balanced`", [MILLION])
def against_free(shape: Shape) -> Iterator[Result]:
    table = database().load(shape)
    ours = measure(lambda seed: fit_sse(table, shape.k, shape.columns, seed))
    free = measure(lambda seed: fit_sse(table, shape.k, shape.columns, seed, balanced=False))
    yield Result(ours.seconds, "the free fit", free.seconds, Within(10))


@benchmark("sizes", "`kmeans_fit` with `balanced`", BEST_SSE if options.sets else ())
def known_optimum(name: str) -> Iterator[Result]:
    assert options.sets is not None
    rows = np.genfromtxt(options.sets / f"{name}.csv", delimiter=",", skip_header=1)
    table = f"balanced_{name}"
    database().create(table, {"x": rows[:, 0].copy(), "y": rows[:, 1].copy()})
    ours = measure(lambda seed: fit_sse(table, 15, ["x", "y"], seed), SEEDS)
    free = measure(lambda seed: fit_sse(table, 15, ["x", "y"], seed, balanced=False))
    hits = sum(sse <= BEST_SSE[name] * 1.0001 for sse in ours.values[:SEEDS])
    note = f"{hits} of {SEEDS} seeds within 0.01% of the best known SSE"
    yield Result(
        ours.seconds, "the free fit", free.seconds, Faster(0), note=note, holds=hits >= SEEDS - 1
    )
