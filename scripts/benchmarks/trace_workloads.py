"""The WAL on which trace_speed.py times `trace`, written by a real 18.6 server."""

import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from pg_dropcheck.server import Primary, Sandbox
from pg_dropcheck.server.sessions import DEFAULT_DATABASE, SUPERUSER
from pg_dropcheck.server.settings import Settings
from pg_dropcheck.tools.postgres import install_release

RELEASE = "18.6"
_TRANSACTIONS_PER_CHECKPOINT = 35_000
_CHECKPOINTS = 4
_SCRATCH_TABLE = """
CREATE TABLE scratch (i int);
INSERT INTO scratch VALUES (1);
TRUNCATE scratch;
DROP TABLE scratch;
"""
_MANY_TABLES = """DO $$ BEGIN
    CREATE SCHEMA many;
    FOR i IN 1..{} LOOP EXECUTE format('CREATE TABLE many.t%s (i int)', i); END LOOP;
END $$"""

# It yields when it is ready, and after each of the sizes that it is given.
Workload = Callable[[Primary, Path, list[int]], Iterator[None]]


def mixed(primary: Primary, directory: Path, sizes: list[int]) -> Iterator[None]:
    """pgbench, where three transactions in a hundred create, truncate and drop a table."""
    script = directory / "scratch.sql"
    script.write_text(_SCRATCH_TABLE)
    _pgbench(primary, "--initialize")
    yield
    rounds = [size * _CHECKPOINTS for size in sizes]
    for seed in range(1, rounds[-1] + 1):
        mix = ["--builtin=tpcb-like@97", f"--file={script}@3", f"--random-seed={seed}"]
        _pgbench(primary, *mix, "--no-vacuum", f"--transactions={_TRANSACTIONS_PER_CHECKPOINT}")
        primary.checkpoint()
        if seed in rounds:
            yield


def drops(primary: Primary, directory: Path, sizes: list[int]) -> Iterator[None]:
    """For each unit of size, 9,000 files dropped one by one, and 1,000 in a single commit."""
    script = directory / "truncate.sql"
    script.write_text("TRUNCATE scratch;")
    primary.execute("CREATE TABLE scratch (i int)")
    yield
    for done, size in zip([0, *sizes], sizes, strict=False):
        _pgbench(
            primary, "--no-vacuum", f"--file={script}", f"--transactions={(size - done) * 9000}"
        )
        primary.execute(_MANY_TABLES.format(size * 1000))
        primary.execute("DROP SCHEMA many CASCADE")
        yield


def varied(primary: Primary, directory: Path, sizes: list[int]) -> Iterator[None]:
    """For each unit of size, 5,000 tables, of which no two are filled and cut to the same sizes."""
    pairs = ((pages, left) for pages in count(1) for left in range(pages))
    yield
    for done, size in zip([0, *sizes], sizes, strict=False):
        for pages, left in islice(pairs, (size - done) * 5000):
            primary.execute("CREATE TABLE cut (i int, pad char(500)) WITH (fillfactor = 10)")
            primary.execute(f"INSERT INTO cut SELECT generate_series(1, {pages}), ''")
            for statement in (f"DELETE FROM cut WHERE i > {left}", "VACUUM cut", "DROP TABLE cut"):
                primary.execute(statement)
        yield


def refills(primary: Primary, directory: Path, sizes: list[int]) -> Iterator[None]:
    """For each unit of size, one table gets a row, and a vacuum truncates it."""
    primary.execute("CREATE TABLE queue (i int)")
    yield
    for cycle in range(1, sizes[-1] + 1):
        for statement in ("INSERT INTO queue VALUES (1)", "DELETE FROM queue", "VACUUM queue"):
            primary.execute(statement)
        if cycle in sizes:
            yield


def appends(primary: Primary, directory: Path, sizes: list[int]) -> Iterator[None]:
    """For each size, a table and its index grow through so many checkpoints. A vacuum then cuts
    the table in half, and it is dropped."""
    yield
    for size in sizes:
        primary.execute("CREATE TABLE events (id serial PRIMARY KEY, note char(100))")
        for _ in range(size):
            primary.execute("INSERT INTO events (note) SELECT '' FROM generate_series(1, 500)")
            primary.checkpoint()
        primary.execute(f"DELETE FROM events WHERE id > {size * 250}")
        primary.execute("VACUUM events")
        primary.execute("DROP TABLE events")
        yield


def write_wal(workload: Workload, directory: Path, sizes: list[int]) -> list[int]:
    """The LSN at the start and after each size. WAL that `directory` has already is reused."""
    marks = directory / f"marks-{'-'.join(map(str, sizes))}.json"
    if not marks.exists():
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        settings: Settings = {"max_locks_per_transaction": 2000, "shared_buffers": "128MB"}
        with Sandbox(timeout=3600) as sandbox:
            primary = sandbox.create_primary(install_release(RELEASE), settings=settings)
            primary.start()
            positions = [primary.flush_wal() for _ in workload(primary, directory, sizes)]
            shutil.copytree(primary.data_directory / "pg_wal", directory / "pg_wal")
        marks.write_text(json.dumps(positions))
    return list(json.loads(marks.read_text()))


def _pgbench(primary: Primary, *options: str) -> None:
    server = ["-h", str(primary.socket_directory), "-p", str(primary.port), "-U", SUPERUSER]
    command = [str(primary.installation.program("pgbench")), *server, *options, DEFAULT_DATABASE]
    subprocess.run(command, check=True, capture_output=True)
