"""Profiles against a GROUP BY, and rules against scikit-learn's decision tree."""

import json
from collections.abc import Iterator
from functools import cache

import numpy as np
import sklearn.datasets
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from bench.data import CUSTOMERS, NARROW, WIDE, Matrix, Shape, matrix
from bench.database import database
from bench.report import Faster, Result, Within, benchmark
from bench.timing import measure

type Labels = NDArray[np.int32]

TREE = "scikit-learn's tree"
# These come with scikit-learn.
REAL_TABLES = ("iris", "wine", "diabetes", "breast_cancer", "digits")
GENERATED_TABLES = {
    str(shape): shape
    for shape in (Shape("2k_by_4", 2_000, 4, 5), Shape("20k_by_8", 20_000, 8, 6), NARROW, CUSTOMERS)
}


def labelled(name: str, rows: Matrix, k: int) -> tuple[str, Labels]:
    """A table of the rows with their k-means labels, in the column `segment`."""
    db = database()
    table = f"{name}_in_{k}"
    columns = {f"x{j + 1}": column for j, column in enumerate(rows.T)}
    db.run(f"DROP TABLE IF EXISTS unlabelled, {table}")
    db.create("unlabelled", {"id": np.arange(len(rows), dtype=np.int32), **columns})
    found = db.run(
        "SELECT cluster FROM kmeans_labels(%s, %s, %s) ORDER BY id::int", "unlabelled", "id", k
    )
    labels = np.array([label for (label,) in found], dtype=np.int32)
    db.create(table, {"segment": labels, **columns})
    return table, labels


@cache
def labelled_shape(shape: Shape) -> tuple[str, Labels]:
    return labelled(f"shape_{shape.name}", matrix(shape), shape.k)


@benchmark("profile", "`segment_profile`, with medians", (NARROW, CUSTOMERS, WIDE))
def profile(shape: Shape) -> Iterator[Result]:
    table, _ = labelled_shape(shape)
    db = database()
    ours = db.time(f"SELECT * FROM segment_profile('{table}')")
    means = ", ".join(f"avg({column})" for column in shape.columns)
    theirs = db.time(f"SELECT segment, count(*), {means} FROM {table} GROUP BY segment")
    yield Result(ours.seconds, "`GROUP BY` with `avg`", theirs.seconds, Within(3))


@benchmark("rules", "`segment_rules`, against a tree on a tenth of the rows", (NARROW, CUSTOMERS))
def rules_speed(shape: Shape) -> Iterator[Result]:
    table, labels = labelled_shape(shape)
    ours = database().time(f"SELECT * FROM segment_rules('{table}')")
    tenth = shape.rows // 10
    rows = matrix(shape)[:tenth].astype(np.float32)

    def fit(seed: int) -> None:
        tree = DecisionTreeClassifier(max_leaf_nodes=2 * shape.k, random_state=seed)
        tree.fit(rows, labels[:tenth])

    yield Result(ours.seconds, TREE, measure(fit).seconds, Faster(1))


def wrong_rows(table: str, rows: Matrix, labels: Labels, leaves: int) -> tuple[int, int]:
    """Ours and scikit-learn's."""
    query = "SELECT round(sum(n * (1 - purity))) FROM segment_rules(%s, 'segment', %s, %s::jsonb)"
    columns = [f"x{j + 1}" for j in range(rows.shape[1])]
    [(ours,)] = database().run(query, table, columns, json.dumps({"max_rules": leaves}))
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(rows, labels)
    return int(ours), int((tree.predict(rows) != labels).sum())


def tables_of(name: str) -> Iterator[tuple[Matrix, int, str, Labels]]:
    if name in GENERATED_TABLES:
        shape = GENERATED_TABLES[name]
        yield matrix(shape), shape.k, *labelled_shape(shape)
        return
    rows = getattr(sklearn.datasets, f"load_{name}")().data
    for k in (3, 5, 8):
        yield rows, k, *labelled(name, rows, k)


@benchmark("rule_errors", "Rows that twice as many rules as labels get wrong", ("all",))
def rules_quality(_: str) -> Iterator[Result]:
    ratios = []
    for name in (*REAL_TABLES, *GENERATED_TABLES):
        for rows, k, table, labels in tables_of(name):
            ours, theirs = wrong_rows(table, rows, labels, 2 * k)
            if ours + theirs > 0:
                ratios.append(ours / max(theirs, 1))
                yield Result(ours, TREE, theirs or 1e-9, Within(1), f"{name}, k {k}", unit="rows")
    yield Result(100 * float(np.mean(ratios)), TREE, 100, Within(0.8), "on average", unit="%")
