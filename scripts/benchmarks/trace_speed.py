"""Times `trace` against pg_waldump, on WAL that it makes. Run it on an idle machine:

    PYTHONPATH=scripts .venv/bin/python scripts/benchmarks/trace_speed.py [--large] [--keep DIR]

--large adds ten times the size, which takes a quarter of an hour and 6 GB of disk. --keep leaves
the WAL in DIR, and uses it again.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from trace_workloads import RELEASE, Workload, appends, drops, mixed, refills, varied, write_wal

from pg_dropcheck.tlc.cache import VARIABLE as REUSE_RESULTS
from pg_dropcheck.tools.postgres import install_release
from pg_dropcheck.waldump import format_lsn

RUN = Path(__file__).resolve().parents[1] / "run"
SHORT_DUMP = RUN.parents[1] / "traces" / "dumps" / "18-vacuum-drop.waldump"
# Each of these has one table with a long history.
GROWTH_SIZES: dict[Workload, list[int]] = {refills: [200, 800], appends: [25, 100]}
_SECONDS_BETWEEN_SAMPLES = 0.1


class Cost(NamedTuple):
    seconds: float
    own_megabytes: int
    jvm_megabytes: int


def measure(command: Sequence[str | Path], output: Path) -> Cost:
    """Memory is the resident size, sampled."""
    own = jvm = 0
    with output.open("wb") as stdout:
        started = time.monotonic()
        process = psutil.Popen(command, stdout=stdout)
        while process.poll() is None:
            with suppress(psutil.Error):
                own = max(own, process.memory_info().rss)
                jvm = max([jvm, *(child.memory_info().rss for child in process.children())])
                process.wait(_SECONDS_BETWEEN_SAMPLES)
        seconds = time.monotonic() - started
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, own >> 20, jvm >> 20)


def typical(command: Sequence[str | Path], output: Path) -> Cost:
    """The median of three."""
    return sorted(measure(command, output) for _ in range(3))[1]


def compare(directory: Path, start: int, end: int, restarts: bool = True) -> None:
    dump, output = directory / "wal.txt", directory / "result.json"
    span = ["-p", str(directory / "pg_wal"), "-s", format_lsn(start), "-e", format_lsn(end)]
    waldump = [str(install_release(RELEASE).program("pg_waldump")), *span]
    reference, discarding = (typical(waldump, to).seconds for to in (dump, Path(os.devnull)))
    costs = {
        " ".join(["trace", *flags]): typical([RUN, "trace", dump, "--json", *flags], output)
        for flags in ([[], ["--restarts"]] if restarts else [[]])
    }
    # The median is then a run that finds TLC's results in the cache.
    costs["trace, again"] = typical(
        ["env", f"{REUSE_RESULTS}=1", RUN, "trace", dump, "--json"], output
    )
    result = json.loads(output.read_text())
    print(
        f"{directory.name}: {result['records']:,} records, {dump.stat().st_size / 1e6:,.0f} MB, "
        f"{len(result['dropped_files']):,} dropped files, {result['histories']} histories, "
        f"{result['verdict']}\n  {'pg_waldump':17}{reference:6.2f} s, "
        f"and {discarding:.2f} s with its output discarded"
    )
    for name, cost in costs.items():
        print(
            f"  {name:17}{cost.seconds:6.1f} s {cost.seconds / reference:5.1f}x "
            f"{cost.seconds / discarding:5.1f}x   "
            f"Python {cost.own_megabytes} MB, JVM {cost.jvm_megabytes} MB",
            flush=True,
        )
    dump.unlink()


def short_dump(directory: Path) -> None:
    for flags in ([], ["--restarts"]):
        cost = typical([RUN, "trace", SHORT_DUMP, *flags], directory / "out.txt")
        print(f"{' '.join([SHORT_DUMP.name, *flags])}: {cost.seconds:.1f} s")


def growth(directory: Path, workload: Workload, sizes: list[int]) -> None:
    """Four times the size may take four times as long, and no more."""
    marks = write_wal(workload, directory, sizes)
    # A table of `appends` is dropped, so each size has one of its own.
    starts = marks[:-1] if workload is appends else marks[:1] * len(sizes)
    seconds, dump = [], directory / "wal.txt"
    for size, start, end in zip(sizes, starts, marks[1:], strict=True):
        span = ["-p", str(directory / "pg_wal"), "-s", format_lsn(start), "-e", format_lsn(end)]
        measure([install_release(RELEASE).program("pg_waldump"), *span], dump)
        cost = measure([RUN, "trace", dump, "--restarts"], directory / "out.txt")
        seconds.append(cost.seconds)
        print(
            f"{size} {directory.name}: --restarts {cost.seconds:.1f} s, "
            f"{cost.seconds / seconds[0]:.1f}x, JVM {cost.jvm_megabytes} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    os.environ[REUSE_RESULTS] = "0"
    with tempfile.TemporaryDirectory() as scratch:
        for workload in (mixed, drops):
            directory = (options.keep or Path(scratch)) / workload.__name__
            start, *ends = write_wal(workload, directory, [1, 10] if options.large else [1])
            for end in ends:
                compare(directory, start, end)
        directory = (options.keep or Path(scratch)) / varied.__name__
        start, end = write_wal(varied, directory, [1])
        compare(directory, start, end, restarts=False)
        short_dump(Path(scratch))
        for growing, sizes in GROWTH_SIZES.items():
            growth((options.keep or Path(scratch)) / growing.__name__, growing, sizes)


if __name__ == "__main__":
    main()
