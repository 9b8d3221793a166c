"""Segmenting in place, against what PostgreSQL needs to write a value into every row."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bench.data import CUSTOMERS, NARROW, Shape
from bench.database import database
from bench.options import options
from bench.report import Faster, Result, Within, benchmark

ADD_COLUMN = "ALTER TABLE target ADD COLUMN segment integer"
UPDATE = "a plain `UPDATE`"
BUSY = Shape("busy", 2_000_000, 3, 5)
TRANSACTIONS_PER_SECOND = 500


def copy_table(shape: Shape) -> None:
    """Each timed write gets a new table, with a primary key and no dead rows."""
    db = database()
    rows = db.load(shape)
    db.run(
        "DROP TABLE IF EXISTS target, target_segment_moves, target_segment_centroids,"
        " target_segment_runs, target_segment_members, target_segment_definition"
    )
    db.run(f"CREATE TABLE target AS TABLE {rows}")
    db.run("ALTER TABLE target ADD PRIMARY KEY (id)")
    db.run("VACUUM ANALYZE target")


def seconds_of(statement: str) -> float:
    start = time.perf_counter()
    database().run(statement)
    return time.perf_counter() - start


def seconds_on_copies(shape: Shape, statement: str, *, has_column: bool) -> float:
    def once() -> float:
        copy_table(shape)
        if has_column:
            database().run(ADD_COLUMN)
        return seconds_of(statement)

    return statistics.median(once() for _ in range(options.repeats))


@cache
def update_seconds(shape: Shape) -> float:
    return seconds_on_copies(shape, "UPDATE target SET segment = 1", has_column=True)


def segment_table(shape: Shape) -> str:
    return f"SELECT * FROM segment_table('target', {shape.k})"


@benchmark("segment", "`segment_table` on a table with a primary key", (NARROW, CUSTOMERS))
def first_run(shape: Shape) -> Iterator[Result]:
    for variant, has_column, most in (("new column", False, 1.25), ("empty column", True, 1.7)):
        ours = seconds_on_copies(shape, segment_table(shape), has_column=has_column)
        yield Result(ours, UPDATE, update_seconds(shape), Within(most), variant)


@benchmark("refresh", "`segment_refresh`, with 1% of rows changed", (NARROW, CUSTOMERS))
def refresh(shape: Shape) -> Iterator[Result]:
    db = database()
    theirs = update_seconds(shape)
    copy_table(shape)
    db.run(segment_table(shape))
    columns = ", ".join(shape.columns)

    def night(number: int) -> float:
        """One customer in a hundred takes on the features of another."""
        db.run(
            f"UPDATE target t SET ({columns}) = ({', '.join(f'o.{c}' for c in shape.columns)})"
            f" FROM {shape.name} o WHERE t.id % 100 = {number} AND o.id = t.id + 1"
        )
        db.run("VACUUM ANALYZE target")
        return seconds_of("SELECT * FROM segment_refresh('target')")

    ours = statistics.median(night(number) for number in range(options.repeats))
    [(moved,)] = db.run("SELECT avg(moved)::int FROM target_segment_runs WHERE kind = 'refit'")
    yield Result(ours, UPDATE, theirs, Faster(4), note=f"{moved:,} rows moved")


def under_pgbench(shape: Shape, statement: str, seconds: int) -> tuple[float, list[str]]:
    """The statement's time beside readers and writers, and each of their times in microseconds."""
    feature = shape.columns[0]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.sql")
        script.write_text(
            f"\\set id random(0, {shape.rows - 1})\n"
            f"SELECT {feature} FROM target WHERE id = :id;\n"
            f"UPDATE target SET {feature} = {feature} + 0.01 WHERE id = :id;\n"
        )
        load = f"-n -l -c 4 -R {TRANSACTIONS_PER_SECOND} -T {seconds} -U postgres".split()
        command = ["pgbench", *load, "-h", database().host, "-f", str(script), "postgres"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as pgbench:
            time.sleep(0.5)
            ours = seconds_of(statement)
            if pgbench.poll() is not None:
                raise SystemExit("pgbench ended before the statement did.")
        logs = Path(folder).glob("pgbench_log.*")
        return ours, [line.split()[2] for log in logs for line in log.read_text().splitlines()]


@benchmark("concurrently", "`segment_table_concurrently`, beside readers and writers", (BUSY,))
def concurrently(shape: Shape) -> Iterator[Result]:
    theirs = update_seconds(shape)
    copy_table(shape)
    call = f"CALL segment_table_concurrently('target', {shape.k})"
    ours, times = under_pgbench(shape, call, round(3 * theirs) + 3)
    failed = sum(not each.isdigit() for each in times)
    longest = max(int(each) for each in times if each.isdigit()) / 1000
    note = f"{len(times):,} transactions, {failed} failed, the longest {longest:.0f} ms"
    yield Result(ours, UPDATE, theirs, Within(2), note=note, holds=failed == 0 and longest <= 200)


@benchmark("trigger", "A bulk insert under `segment_trigger`", (NARROW, CUSTOMERS))
def trigger(shape: Shape) -> Iterator[Result]:
    db = database()
    copy_table(shape)
    db.run(segment_table(shape))
    columns = ", ".join(["id", *shape.columns])
    file = f"{db.host}/rows"
    db.run(f"COPY {shape.name} ({columns}) TO '{file}' (FORMAT csv)")

    def seconds(statement: str, *, enabled: bool) -> float:
        db.run("SELECT segment_trigger('target', enabled => %s)", enabled)
        db.run("TRUNCATE target")
        return seconds_of(statement)

    for variant, statement in (
        ("`INSERT`", f"INSERT INTO target ({columns}) SELECT {columns} FROM {shape.name}"),
        ("`COPY`", f"COPY target ({columns}) FROM '{file}' (FORMAT csv)"),
    ):
        pairs = [
            (seconds(statement, enabled=True), seconds(statement, enabled=False))
            for _ in range(options.repeats)
        ]
        ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
        yield Result(ours, "with no trigger", theirs, Within(1.3), variant)
