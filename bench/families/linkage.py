"""Hierarchical linkage, reading the table included, against fastcluster on rows in memory."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import fastcluster
import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from bench.data import Matrix, Shape, matrix
from bench.database import database
from bench.report import Faster, Result, Within, benchmark
from bench.timing import Timing, measure

SMALL = Shape("linked_20k", 20_000, 8, 8)
MEDIUM = Shape("linked_100k", 100_000, 3, 5)
LARGE = Shape("linked_1m", 1_000_000, 3, 5)
CHECKED = Shape("linked_5k", 5_000, 8, 8)
WITH_CENTRES = ("ward", "centroid", "median")
METHODS = ("single", "complete", "average", "weighted", *WITH_CENTRES)
SCIPY_METRICS = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}


@dataclass(frozen=True)
class Work:
    shape: Shape
    method: str

    def __str__(self) -> str:
        return self.method


def fit_call(table: str, **settings: str) -> str:
    return f"linkage_fit('{table}', 'id', options => '{json.dumps({'scale': 'none', **settings})}')"


def time_ours(table: str, method: str) -> float:
    return database().time(f"SELECT {fit_call(table, method=method)} IS NULL").seconds


def our_heights(table: str, **settings: str) -> Matrix:
    query = f"SELECT height FROM linkage_merges({fit_call(table, **settings)}) ORDER BY step"
    return np.array(database().run(query)).ravel()


def same_heights(ours: Matrix, theirs: Matrix) -> bool:
    return bool(np.allclose(ours, theirs[:, 2], rtol=1e-9, atol=1e-12))


def time_fastcluster(rows: Matrix, method: str) -> Timing[Matrix]:
    """One run, since each takes seconds. Its form with no matrix is faster, where it has one."""
    needs_matrix = method not in ("single", *WITH_CENTRES)
    link = fastcluster.linkage if needs_matrix else fastcluster.linkage_vector
    link(rows[:100], method)
    timing = Timing[Matrix](f"fastcluster.{link.__name__}")
    timing.run(lambda _: link(rows, method))
    return timing


@cache
def peer(work: Work) -> Timing[Matrix]:
    return time_fastcluster(matrix(work.shape), work.method)


def race(work: Work, times: float) -> Iterator[Result]:
    table = database().load(work.shape)
    ours, theirs = time_ours(table, work.method), peer(work)
    same = same_heights(our_heights(table, method=work.method), theirs.values[0])
    note = "the same heights" if same else "other heights"
    yield Result(ours, theirs.name, theirs.seconds, Faster(times), note=note, holds=same)


@benchmark("linkage", "linkage of 20,000 × 8", [Work(SMALL, "ward"), Work(SMALL, "single")])
def without_a_matrix(work: Work) -> Iterator[Result]:
    return race(work, 4)


@benchmark("linkage", "linkage of 20,000 × 8", [Work(SMALL, "average"), Work(SMALL, "complete")])
def with_a_matrix(work: Work) -> Iterator[Result]:
    return race(work, 3)


@benchmark("linkage_long", "linkage of 100,000 × 3", [Work(MEDIUM, "ward"), Work(MEDIUM, "single")])
def many_rows(work: Work) -> Iterator[Result]:
    return race(work, 30)


@benchmark("linkage_million", "exact linkage of 1,000,000 × 3", ["ward", "single"])
def a_million_rows(method: str) -> Iterator[Result]:
    ours = time_ours(database().load(LARGE), method)
    yield Result(ours, "fastcluster on 100,000", peer(Work(MEDIUM, method)).seconds, Within(1))


def scipy_tree(rows: Matrix, method: str, metric: str, _seed: int) -> Matrix:
    return np.asarray(hierarchy.linkage(pdist(rows, SCIPY_METRICS[metric]), method))


def same_cut(table: str, tree: Matrix, k: int, **settings: str) -> bool:
    query = f"SELECT cluster FROM linkage_cut({fit_call(table, **settings)}, {k}) ORDER BY id::int"
    ours = np.array(database().run(query)).ravel()
    # Heights that only rise make SciPy undo the last merges, even where the true ones invert.
    by_step = tree.copy()
    by_step[:, 2] = np.arange(len(tree))
    theirs = hierarchy.fcluster(by_step, k, "maxclust")
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) == k


@benchmark("linkage_scipy", "the same heights and cuts as SciPy, on 5,000 × 8", METHODS)
def like_scipy(method: str) -> Iterator[Result]:
    table, rows = database().load(CHECKED), matrix(CHECKED)
    for metric in ["euclidean"] if method in WITH_CENTRES else SCIPY_METRICS:
        settings = {"method": method, "metric": metric}
        ours = database().time(f"SELECT {fit_call(table, **settings)} IS NULL")
        scipy = measure(partial(scipy_tree, rows, method, metric), 1)
        tree = scipy.values[0]
        same = same_heights(our_heights(table, **settings), tree) and all(
            same_cut(table, tree, k, **settings) for k in (2, 10, 500)
        )
        note = "equal" if same else "not equal"
        yield Result(ours.seconds, "SciPy", scipy.seconds, Faster(2), metric, note, same)


AWKWARD: dict[str, Callable[[np.random.Generator], Matrix]] = {
    "thirty": lambda _: matrix(Shape("thirty", 20_000, 30, 8)),
    "ratings": lambda random: random.integers(1, 6, (20_000, 6)).astype(np.float64),
    "line": lambda _: np.arange(20_000.0)[:, None] ** 2,
    "far": lambda random: random.normal(size=(20_000, 3)) + 1e6 * (np.arange(20_000) % 2)[:, None],
    "identical": lambda _: np.ones((20_000, 3)),
}


@benchmark(
    "linkage_awkward",
    "20,000 rows: 30 features, ratings, x = i², two far groups, all alike",
    AWKWARD,
)
def awkward_shapes(table: str) -> Iterator[Result]:
    rows = AWKWARD[table](np.random.default_rng(0))
    features = {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(rows.T)}
    database().create(table, {"id": np.arange(len(rows), dtype=np.int32), **features})
    for method in ("ward", "single", "average", "centroid"):
        ours, theirs = time_ours(table, method), time_fastcluster(rows, method)
        yield Result(ours, theirs.name, theirs.seconds, Faster(2), method)


@benchmark(
    "linkage_levels",
    "linkage of 8,000 rows of three categories of 200 levels",
    ["centroid", "median"],
)
def many_levels(method: str) -> Iterator[Result]:
    levels = ", ".join(f"'level ' || abs(hashint4(3 * id + {j}) % 200) AS c{j}" for j in range(3))
    rows = f"SELECT id, {levels} FROM generate_series(1, 8000) id"
    database().run(f"CREATE TABLE IF NOT EXISTS many_levels AS {rows}")
    ours, ward = time_ours("many_levels", method), time_ours("many_levels", "ward")
    yield Result(ours, "our Ward", ward, Within(3))
