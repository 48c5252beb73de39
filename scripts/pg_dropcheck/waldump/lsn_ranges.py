"""The ranges of WAL that have been read, so that a repeated record counts once."""

from array import array
from bisect import bisect_right, insort

from pg_dropcheck.waldump.records import Create, DatabaseDrop, DropFiles, Event, Record, RelFile

ABOVE_ALL_LSNS = 1 << 64
# A filtered dump has a range for almost every record.
_RANGES_KEPT = 100_000


class LsnRanges:
    def __init__(self) -> None:
        self._ranges: list[tuple[int, int]] = []
        # In order of LSN. A dict would take seven times the room.
        self._event_lsns, self._fingerprints = array("Q"), array("Q")

    def add_range(self, first: int, last: int) -> None:
        """The LSNs of the first and the last record of an unbroken chain."""
        index = bisect_right(self._ranges, first, key=lambda known: known[0])
        if index and self._ranges[index - 1][0] == first:
            self._ranges[index - 1] = first, last
        else:
            insort(self._ranges, (first, last))
        if len(self._ranges) > _RANGES_KEPT:
            del self._ranges[: _RANGES_KEPT // 2]

    def add_event(self, lsn: int, event: Event) -> None:
        index = bisect_right(self._event_lsns, lsn)
        self._event_lsns.insert(index, lsn)
        self._fingerprints.insert(index, _fingerprint(event))

    def add_latest_events(self, lsns: bytes, fingerprints: bytes) -> None:
        """Both are arrays of 64-bit numbers. The events must lie above all that was read."""
        self._event_lsns.frombytes(lsns)
        self._fingerprints.frombytes(fingerprints)

    def covers(self, lsn: int) -> bool:
        index = bisect_right(self._ranges, lsn, key=lambda known: known[0])
        return index > 0 and lsn <= self._ranges[index - 1][1]

    def next_start(self, lsn: int) -> int:
        """The start of the first range above `lsn`, or a number above all LSNs."""
        index = bisect_right(self._ranges, lsn, key=lambda known: known[0])
        return self._ranges[index][0] if index < len(self._ranges) else ABOVE_ALL_LSNS

    def contradicts(self, record: Record) -> bool:
        """Whether a covered record does something to files that was not read at its LSN."""
        if record.event is None:
            return False
        index = bisect_right(self._event_lsns, record.lsn) - 1
        if index < 0 or self._event_lsns[index] != record.lsn:
            return True
        is_cut = isinstance(record.event, DropFiles | DatabaseDrop) and record.event.cut
        return not is_cut and self._fingerprints[index] != _fingerprint(record.event)


def files_of(event: Event | None) -> tuple[RelFile, ...]:
    """Those that it creates or drops."""
    if isinstance(event, DropFiles):
        return event.rels
    return (event.rel,) if isinstance(event, Create) else ()


def _fingerprint(event: Event) -> int:
    """It is a sum, so that a run's events can get theirs all at once."""
    squares = sum([rel.number**2 for rel in files_of(event)])
    return (fingerprint_without_numbers(event) + squares) % 2**64


def fingerprint_without_numbers(event: Event | None) -> int:
    if isinstance(event, DropFiles):
        return hash((event.committed, event.cut, *[rel[:2] for rel in event.rels])) % 2**64
    return hash((event.rel[:2], event.fork) if isinstance(event, Create) else event) % 2**64
