"""A table of numbers and categories, against its numbers alone and against one-hot encoding."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.preprocessing import OneHotEncoder

from bench.data import Shape, generate
from bench.database import database
from bench.report import Faster, Result, Within, benchmark
from bench.timing import fastest, measure

MIXED = Shape("mixed", 1_000_000, 6, 8)
LEVELS = {"plan": 3, "channel": 5, "region": 12, "city": 200}


def level_codes(origins: NDArray[np.int64], levels: int) -> NDArray[np.int64]:
    """A category with common and rare levels, in which each cluster has its favourites."""
    random = np.random.default_rng(levels)
    favourites = random.integers(levels, size=MIXED.k)
    ranks = (levels * random.random(len(origins)) ** 3).astype(np.int64)
    return np.asarray((favourites[origins] + ranks) % levels)


def one_hot_fit(
    numbers: NDArray[np.float32], codes: NDArray[np.int64], sparse: bool, seed: int
) -> None:
    # Scaled so that a mismatch adds 1 to the squared distance, as it does for us.
    hot = OneHotEncoder(sparse_output=sparse, dtype=np.float32).fit_transform(codes)
    hot *= np.float32(0.5**0.5)
    rows = scipy.sparse.hstack([numbers, hot], "csr") if sparse else np.hstack([numbers, hot])
    KMeans(MIXED.k, random_state=seed).fit(rows)


@benchmark("categories", "`kmeans_fit` on 6 numbers and 4 text columns, one of 200 levels", [MIXED])
def mixed(shape: Shape) -> Iterator[Result]:
    db = database()
    rows, origins = generate(shape)
    codes = {name: level_codes(origins, levels) for name, levels in LEVELS.items()}
    db.create("coded", {**dict(zip(shape.columns, rows.T, strict=True)), **codes})
    selected = shape.columns + [f"'{name} ' || {name} AS {name}" for name in LEVELS]
    db.run(f"CREATE TABLE mixed AS SELECT {', '.join(selected)} FROM coded")
    db.run("VACUUM ANALYZE mixed")

    def fit(columns: list[str]) -> float:
        return measure(lambda seed: db.centroids("mixed", shape.k, columns, seed=seed)).seconds

    ours = fit([*shape.columns, *LEVELS])
    yield Result(ours, "its numbers alone", fit(shape.columns), Within(3))

    encoded = partial(one_hot_fit, rows.astype(np.float32), np.column_stack([*codes.values()]))
    peer = fastest(
        {
            "sparse one-hot + scikit-learn": partial(encoded, True),
            "dense one-hot + scikit-learn": partial(encoded, False),
        }
    )
    yield Result(ours, peer.name, peer.seconds, Faster(5))
