"""What someone with a slow standby wants to know: how many scans, why, how long, and what to do."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from pg_dropcheck.trace.drop_paths import Cause, Decision
from pg_dropcheck.trace.first_replay import FirstReplay

# Within a quarter of what `bench scan` gives, on an idle machine and on a busy one.
DEFAULT_NANOSECONDS = 5.2
# Scans that take less than this share of the WAL's own time cannot make replay fall behind.
_NEGLIGIBLE = 0.1
_SHORTEST_TELLING_SPAN = 1.0

_FEWER_EMPTY_FILES = (
    "Do not TRUNCATE or drop tables that are empty, use temporary tables for scratch data, or "
    "drop many in one transaction, which scans once."
)
_MEASURE = "Patch the server, as `--design measure-on-drop` tries out."
_UNMEASURED = (Cause.NEVER_WRITTEN, Cause.EMPTY_TOAST, Cause.UNTOUCHED_MAP, Cause.FORGOTTEN)
_ADVICE = {
    Cause.NO_FAST_PATH: "Upgrade: 14 and later have a fast path.",
    Cause.DATABASE_DROP: "Reuse databases instead of dropping them.",
    Cause.NEVER_WRITTEN: _FEWER_EMPTY_FILES,
    Cause.EMPTY_TOAST: "Give short-lived tables no column that needs a TOAST table: bound the "
    "length of text, or store it PLAIN.",
    Cause.UNTOUCHED_MAP: "Drop many tables in one transaction, which scans once.",
    Cause.FORGOTTEN: "Make checkpoints rarer, or drop many tables in one transaction.",
    Cause.OVER_THRESHOLD: "Drop many large tables in one transaction, which scans once.",
}
_SMALLER_POOL = "Halve shared_buffers on the standby, since a scan's cost follows it."
_REMEDIES_BY_CAUSE = 3

# By path and causes.
_Outcomes = Counter[tuple[str, tuple[Cause, ...]]]


@dataclass(frozen=True)
class Remedy:
    advice: str
    seconds: float
    """The most that it saves of the scans that are certain."""


@dataclass(frozen=True)
class ScanCost:
    paths: Counter[str]
    causes: dict[str, list[tuple[Cause, int]]]
    """For each path, by the number of records. A record counts under its first cause."""
    nanoseconds: float
    least_seconds: float
    most_seconds: float
    """If every unknown record scans too."""
    span_seconds: float | None
    conclusion: str
    remedies: list[Remedy]
    saved_scans: int | None
    """Scans under stock that surely take the fast path under the design."""

    @property
    def advice(self) -> list[str]:
        return [
            f"{each.advice} That saves up to {duration(each.seconds)}." for each in self.remedies
        ]


def estimate_cost(
    replay: FirstReplay, nanoseconds: float = DEFAULT_NANOSECONDS, stock: FirstReplay | None = None
) -> ScanCost:
    decisions, dump = replay.decisions, replay.wal.dump
    paths = Counter(map(attrgetter("path"), decisions))
    outcomes: _Outcomes = Counter(map(attrgetter("path", "causes"), decisions))
    causes = {path: _ranked(outcomes, path) for path in ("full", "fast", "unknown")}
    scan = replay.server.buffers * nanoseconds / 1e9
    least, most = paths["full"] * scan, (paths["full"] + paths["unknown"]) * scan
    times = dump.time_span
    span = (times[1] - times[0]).total_seconds() if times else None
    conclusion, may_matter = _conclusion(least, most, span, replay.verdict)
    remedies = [
        Remedy(_ADVICE[cause], number * scan)
        for cause, number in causes["full"]
        if cause in _ADVICE
    ][:_REMEDIES_BY_CAUSE]
    unmeasured = sum(
        number
        for (path, own), number in outcomes.items()
        if path == "full" and own and set(own).issubset(_UNMEASURED)
    )
    if stock is None and unmeasured:
        remedies.append(Remedy(_MEASURE, unmeasured * scan))
    remedies.append(Remedy(_SMALLER_POOL, least / 2))
    return ScanCost(
        paths=paths,
        causes=causes,
        nanoseconds=nanoseconds,
        least_seconds=least,
        most_seconds=most,
        span_seconds=span,
        conclusion=conclusion,
        remedies=remedies if may_matter and paths["full"] else [],
        saved_scans=None if stock is None else _saved(stock.decisions, decisions),
    )


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _ranked(outcomes: _Outcomes, path: str) -> list[tuple[Cause, int]]:
    firsts: Counter[Cause] = Counter()
    for (own_path, causes), number in outcomes.items():
        if own_path == path and causes:
            firsts[causes[0]] += number
    return firsts.most_common()


def _saved(stock: Sequence[Decision], designed: Sequence[Decision]) -> int:
    pairs = zip(stock, designed, strict=True)
    return sum(before.path == "full" and after.path == "fast" for before, after in pairs)


def _conclusion(least: float, most: float, span: float | None, verdict: str) -> tuple[str, bool]:
    """The sentence, and whether scans may be behind a lag."""
    if verdict != "accepted":
        return f"The dump is {verdict}, so there may be more scans than it shows.", True
    if most == 0:
        return "Nothing here scans the pool, so scans cannot explain a lag.", False
    if span is None or span < _SHORTEST_TELLING_SPAN:
        return "The dump spans too little time to compare that with.", True
    if most < span * _NEGLIGIBLE:
        return f"That is under {_NEGLIGIBLE:.0%} of the time, so scans cannot explain a lag.", False
    if least >= span:
        return "Scans alone take longer than the primary did, so a standby must fall behind.", True
    return f"That is up to {most / span:.0%} of the time, so scans may add to a lag.", True
