"""The sweep over k and the silhouette, against scikit-learn and its kin."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import sklearn.metrics

from bench import peers
from bench.data import CUSTOMERS, NARROW, WIDE, Matrix, Shape, generate, matrix, sse
from bench.database import database
from bench.report import Faster, Result, Within, benchmark
from bench.timing import fastest

warnings.filterwarnings("ignore", "algorithm=.elkan. doesn.t make sense for a single cluster")

MAX_K = 10
SWEEP_SHAPES = (NARROW, CUSTOMERS, WIDE, Shape("medium", 100_000, 8, 6))
SILHOUETTE_SHAPES = (
    Shape("20k_by_8", 20_000, 8, 8),
    Shape("20k_by_2", 20_000, 2, 30),
    Shape("10k_by_64", 10_000, 64, 8),
)


def fit_each(fits: list[peers.Fit], seed: int) -> list[Matrix]:
    return [fit(seed) for fit in fits]


@benchmark(
    "elbow", f"`kmeans_elbow` to k = {MAX_K}, against the fits alone, in memory", SWEEP_SHAPES
)
def sweep(shape: Shape) -> Iterator[Result]:
    rows, db = matrix(shape), database()
    table = db.load(shape)
    ours = db.time(
        f"""SELECT sse FROM kmeans_elbow('{table}', {MAX_K}, options => '{{"exclude": ["id"]}}')"""
    )
    by_k = [peers.estimators(rows, k) for k in range(1, MAX_K + 1)]
    peer = fastest({name: partial(fit_each, [fits[name] for fits in by_k]) for name in by_k[0]})
    theirs = np.median([[sse(rows, centres) for centres in run] for run in peer.values], axis=0)
    # The default scaling caps far values, which changes the unit of the SSE that it reports.
    standard = '{"exclude": ["id"], "scale": "standard"}'
    totals = db.run(f"SELECT sse FROM kmeans_elbow('{table}', {MAX_K}, options => '{standard}')")
    excess = np.array(totals).ravel() / theirs - 1
    note = f"SSE {excess.mean():+.2%} on average, {excess.max():+.2%} at worst"
    yield Result(
        ours.seconds, peer.name, peer.seconds, Faster(5), note=note, holds=excess.mean() <= 1e-3
    )


@benchmark(
    "stability", "`kmeans_stability` for k = 2 to 8, against one elbow sweep", (NARROW, CUSTOMERS)
)
def stability(shape: Shape) -> Iterator[Result]:
    db = database()
    table = db.load(shape)
    options = """options => '{"exclude": ["id"]}'"""
    ours = db.time(f"SELECT verdict FROM kmeans_stability('{table}', 2, {options}, max_k => 8)")
    elbow = db.time(f"SELECT sse FROM kmeans_elbow('{table}', 8, {options})")
    yield Result(ours.seconds, "`kmeans_elbow` to 8", elbow.seconds, Within(5))


@benchmark("silhouette", "Exact `silhouette`, against scikit-learn in memory", SILHOUETTE_SHAPES)
def silhouette(shape: Shape) -> Iterator[Result]:
    (rows, labels), db = generate(shape), database()
    table = f"labelled_{shape.name}"
    db.create(table, {"label": labels, **dict(zip(shape.columns, rows.T, strict=True))})
    ours = db.time(
        f"SELECT avg(s) FROM (SELECT silhouette({shape.array}, label) OVER () s FROM {table}) t"
    )

    def score(values: Matrix, _seed: int) -> float:
        return float(sklearn.metrics.silhouette_score(values, labels))

    peer = fastest(
        {
            "scikit-learn": partial(score, rows),
            "scikit-learn, float32": partial(score, rows.astype(np.float32)),
        }
    )
    error = abs(ours.values[0][0][0] - score(rows, 0))
    goal = Faster(5 if shape == SILHOUETTE_SHAPES[0] else 2)
    yield Result(
        ours.seconds, peer.name, peer.seconds, goal, note=f"{error:.0e} apart", holds=error < 1e-9
    )
