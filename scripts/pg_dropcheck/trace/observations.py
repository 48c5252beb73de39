"""Validates a recording: each state that a real standby showed must be one that the spec allows."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from pg_dropcheck.errors import InputError
from pg_dropcheck.recording.events import Died, Observe, Promote, Read, Recording, Start
from pg_dropcheck.trace.entries import Entry, Place, Placed, Seen, entries_of
from pg_dropcheck.trace.first_replay import Rejection
from pg_dropcheck.trace.hazards import Hazard, hazard_in
from pg_dropcheck.trace.histories import read_wal
from pg_dropcheck.trace.reduction import without_repeats
from pg_dropcheck.trace.settings import Server
from pg_dropcheck.trace.validation import Findings, TraceConstants, validate
from pg_dropcheck.waldump import RelFile, format_lsn
from pg_dropcheck.waldump.records import FORKS

_NO_FILE = -1


@dataclass(frozen=True)
class Observations:
    count: int
    rejections: Sequence[Rejection]
    hazards: Sequence[Hazard]


def check_observations(
    recording: Recording, server: Server, predicted: Sequence[Hazard]
) -> Observations:
    """`predicted` are the hazards of the recording's WAL alone, which may explain a death."""
    wal = read_wal(recording.records(), reduce=False)
    if not wal.dump.complete:
        raise InputError("The recording is damaged: records are missing from its dump.")
    histories = {
        rel: _with_events(rel, wal.histories.get(rel, ()), recording) for rel in recording.relations
    }
    found = validate(map(entries_of, histories.values()), server, TraceConstants("recording"))

    rejections, hazards = [], set()
    for rel, history in histories.items():
        findings, path = found[entries_of(history)], wal.inventory.path_of(rel)
        if not findings.ended:
            rejections.append(_rejection(path, history, findings))
        hazards |= {hazard_in(history, violation, path) for violation in findings.violations}
    errors = {hazard.error for hazard in (*predicted, *hazards) if hazard.error}
    if (death := recording.death) and not any(error in death.log for error in errors):
        explanation = f"the standby died, and the spec has no error for that: {death.log!r}"
        last = max(event.lsn for event in recording.events if isinstance(event, Observe))
        rejections.append(Rejection(Place(0, last), "the standby", "Observation", explanation))
    return Observations(
        count=sum(isinstance(event, Observe) for event in recording.events),
        rejections=sorted(rejections, key=lambda item: item.place),
        hazards=sorted(hazards, key=Hazard.order),
    )


def _with_events(rel: RelFile, records: Sequence[Placed], recording: Recording) -> list[Placed]:
    """The relation's records in the order replayed, with the standby's events among them."""
    lsns = [placed.place.lsn for placed in records]
    history: list[Placed] = []
    replayed, end = 0, _end_of_recovery(recording)
    for event in recording.events:
        if isinstance(event, Start):
            replayed = bisect_left(lsns, event.redo)
            history.append(Placed(Place(0, event.redo), Entry("start")))
            continue
        # A standby that died was on its way to the end of its recovery.
        until = bisect_left(lsns, end) if isinstance(event, Died) else bisect_left(lsns, event.lsn)
        history += records[replayed:until]
        replayed = max(replayed, until)
        if not isinstance(event, Died):
            entry = _entry(rel, event, recording)
            if entry and entry != history[-1].entry:
                history.append(Placed(Place(0, event.lsn), entry))
    return without_repeats(history)


def _end_of_recovery(recording: Recording) -> float:
    """The LSN that replay cannot have passed."""
    stops = [event.lsn for event in recording.events if isinstance(event, Promote)]
    stops += [e.target for e in recording.events if isinstance(e, Start) and e.target is not None]
    return min(stops, default=inf)


def _entry(rel: RelFile, event: Observe | Read | Promote, recording: Recording) -> Entry | None:
    match event:
        case Observe():
            return _observation(rel, event)
        case Read():
            forks = frozenset(fork for each, fork in event.forks if each == rel)
            how = "checksums" if recording.settings.get("checksums") else ""
            return Entry("query", how=how, forks=forks) if forks else None
        case Promote():
            return Entry("promotion")


def _observation(rel: RelFile, event: Observe) -> Entry:
    sizes, buffers = event.sizes.get(rel, {}), event.buffers.get(rel, ())

    def blocks(fork: str, dirty: bool) -> frozenset[int]:
        return frozenset(b.block for b in buffers if b.fork == fork and b.dirty == dirty)

    seen = (
        (fork, Seen(sizes.get(fork, _NO_FILE), blocks(fork, False), blocks(fork, True)))
        for fork in FORKS
    )
    return Entry("observation", seen=tuple(sorted(seen)))


def _rejection(path: str, history: Sequence[Placed], findings: Findings) -> Rejection:
    """Told from the longest prefix that any behaviour matched."""
    position = max(findings.mismatches)
    place, entry = history[position - 1]
    earlier = [item for item in history[: position - 1] if item.entry.kind == "observation"]
    lines = ["the standby showed a state that the spec does not allow"]
    if earlier:
        last = earlier[-1]
        lines.append(f"last matched, at {format_lsn(last.place.lsn)}: {_state(last.entry.seen)}")
    lines.append(f"observed: {_state(entry.seen)}")
    lines += sorted(
        {
            "the spec expected a PANIC for invalid pages"
            if expected.panics
            else f"the spec expected, less any buffers written or evicted: {_state(expected.forks)}"
            for expected in findings.mismatches[position]
        }
    )
    return Rejection(place, path, "Observation", "\n    ".join(lines))


def _state(forks: Iterable[tuple[str, Seen]]) -> str:
    parts = []
    for fork, seen in sorted(forks, key=lambda item: FORKS.index(item[0])):
        facts = [
            f"{name} {','.join(_ranges(blocks))}"
            for name, blocks in (("clean", seen.clean), ("dirty", seen.dirty))
            if blocks
        ]
        if facts or seen.size != _NO_FILE:
            size = "no file" if seen.size == _NO_FILE else f"size {seen.size}"
            parts.append(f"{fork} ({', '.join([size, *facts])})")
    return ", ".join(parts) or "no files and no buffers"


def _ranges(blocks: frozenset[int]) -> Iterator[str]:
    firsts = sorted(block for block in blocks if block - 1 not in blocks)
    lasts = sorted(block for block in blocks if block + 1 not in blocks)
    for first, last in zip(firsts, lasts, strict=True):
        yield str(first) if first == last else f"{first}-{last}"
