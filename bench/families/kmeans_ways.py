"""Each way of calling k-means, on each kind of column, beside what PostgreSQL alone takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from bench.data import CUSTOMERS
from bench.database import database
from bench.report import Result, Within, benchmark

COLUMNS = CUSTOMERS.columns
LIST = ", ".join(COLUMNS)
NAMES = "'{" + ",".join(COLUMNS) + "}'"
ROW = f"ROW({LIST})"
CASTS = {
    "decimals": "(100 * {x})::numeric(12, 2)",
    "integers": "(100 * {x})::int",
    "gaps": "CASE WHEN random() > 0.05 THEN {x} END",
    "skewed": "exp({x})",
}


@dataclass(frozen=True)
class Way:
    name: str
    query: str
    floor: str
    floor_query: str
    within: float

    def __str__(self) -> str:
        return self.name


def scan(table: str) -> str:
    return f"SELECT {', '.join(f'count({x})' for x in COLUMNS)} FROM {table}"


def fit(name: str, table: str, k: int = 8, options: str = "{}", within: float = 3) -> Way:
    query = f"SELECT kmeans_fit('{table}', {k}, {NAMES}, '{options}') IS NULL"
    return Way(name, query, "a scan", scan(table), within)


def window(name: str, arguments: str, over: str = "") -> Way:
    def query(call: str) -> str:
        return f"SELECT max(v) FROM (SELECT {call} OVER ({over}) AS v FROM customers) s"

    return Way(name, query(f"kmeans({arguments})"), "`count() OVER`", query(f"count({ROW})"), 1.5)


def per_row(name: str, call: str, within: float = 2, rows: str = "customers c") -> Way:
    floor = f"SELECT count({ROW}) FROM {rows}"
    return Way(name, f"SELECT {call} FROM {rows}, model", "a scan of the rows", floor, within)


def per_row_set(function: str) -> Way:
    rows = "(TABLE customers LIMIT 100000) c"
    query = f"SELECT count(*) FROM {rows}, model, {function}(m, {ROW})"
    floor = f"SELECT count(*) FROM {rows}, jsonb_each_text(to_jsonb({ROW}))"
    return Way(function, query, "`jsonb_each_text`", floor, 1.5)


WAYS = [
    *(fit(table, table) for table in CASTS),
    fit("weights", "customers", options='{"weight": "id"}'),
    fit("cosine", "customers", options='{"metric": "cosine"}'),
    window("window_of_rows", f"{ROW}, 8"),
    window("window_with_weights", f"{ROW}, 8, weight => id"),
    window("window_partitions", f"{ROW}, 3", "PARTITION BY id % 10000"),
    Way(
        "aggregate_of_rows",
        f"SELECT kmeans_agg({ROW}, 8) IS NULL FROM customers",
        "`array_agg`",
        f"SELECT array_agg({ROW}) IS NULL FROM customers",
        1.5,
    ),
    Way(
        "labels",
        f"SELECT count(*) FROM kmeans_labels('customers', 'id', 8, {NAMES})",
        "`unnest` of as many",
        "SELECT count(*) FROM (SELECT array_agg(ROW(id::text, id, x1)) AS a FROM customers) s,"
        " unnest(a) u(i text, j int, x float8)",
        1.5,
    ),
    per_row("predict_by_position", f"sum(kmeans_predict(m, {ROW}))"),
    per_row("predict_by_name", "sum(kmeans_predict(m, c))"),
    per_row("distance", f"sum(kmeans_distance(m, {ROW}))"),
    per_row("step", f"kmeans_step_agg(m, {ROW}) IS NULL"),
    per_row_set("kmeans_memberships"),
    per_row_set("kmeans_explain"),
    Way(
        "adjusted_rand_index",
        "SELECT adjusted_rand_index(id % 8, id % 12) FROM customers",
        "`GROUP BY` both",
        "SELECT count(*) FROM customers GROUP BY id % 8, id % 12",
        1.5,
    ),
]


@cache
def create_tables() -> None:
    db = database()
    db.load(CUSTOMERS)
    for table, cast in CASTS.items():
        columns = ", ".join(f"{cast.format(x=x)} AS {x}" for x in COLUMNS)
        db.run(f"CREATE TABLE {table} AS SELECT {columns} FROM customers")
    db.run(f"CREATE TABLE model AS SELECT kmeans_fit('customers', 8, {NAMES}) AS m")
    db.run("VACUUM ANALYZE")


@benchmark(
    "other_calls", "other columns and calls on the customers shape, with no parallel plan", WAYS
)
def ways(way: Way) -> Iterator[Result]:
    db = database()
    create_tables()
    db.run("SET max_parallel_workers_per_gather = 0")
    ours, floor = db.time(way.query), db.time(way.floor_query)
    db.run("RESET max_parallel_workers_per_gather")
    yield Result(ours.seconds, way.floor, floor.seconds, Within(way.within))
