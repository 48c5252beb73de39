"""The records that speak to every relation, and which of them a relation's history gets.

Of those between two of a relation's own entries, only the last of each kind stays, and all that
name its database. A position here is the number of global entries so far.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from pg_dropcheck.trace.entries import (
    GAP,
    DatabaseEvent,
    Entry,
    Place,
    Placed,
    database_entry,
    database_of,
    global_entry,
)
from pg_dropcheck.waldump import Record, RelFile
from pg_dropcheck.waldump.normalize import Integers
from pg_dropcheck.waldump.runs import Run


class GlobalEntries:
    def __init__(self) -> None:
        self._all: list[Placed] = []
        self._orders = array("q")
        self._of_entry: defaultdict[Entry, list[int]] = defaultdict(list)
        self._of_database: defaultdict[int, list[int]] = defaultdict(list)
        self._database_events: dict[int, DatabaseEvent] = {}
        self._last_own = -1

    def __len__(self) -> int:
        return len(self._all)

    def add(self, order: int, item: Record | Run) -> None:
        """`order` counts the records before this."""
        if isinstance(item, Record):
            if item.after_gap:
                self._append(order, Place(item.line, item.lsn), GAP)
            if item.event is not None and (entry := global_entry(item)):
                if isinstance(item.event, DatabaseEvent):
                    self._of_database[database_of(item.event)].append(len(self))
                    self._database_events[len(self)] = item.event
                self._append(order, Place(item.line, item.lsn), entry)
        if isinstance(item, Run) or item.refs or item.touches or item.event:
            self._last_own = order

    def positions(self, orders: Integers) -> Integers:
        """A record's global entry comes before its own."""
        return np.searchsorted(np.array(self._orders, np.int64), orders, side="right")

    def parts(self, orders: Integers) -> tuple[Integers, NDArray[np.bool_]]:
        """How many gaps come before each, and whether a database's record has as many."""
        gaps = np.array(self._of_entry.get(GAP, []), np.int64)
        parts = np.array(self._orders, np.int64)[gaps].searchsorted(orders, side="right")
        return parts, np.isin(parts, gaps.searchsorted(list(self._database_events)))

    def between(self, first: int, end: int, rel: RelFile) -> list[Placed]:
        named = self._naming(rel, first, end)
        return [
            self._all[at]._replace(entry=database_entry(self._database_events[at], rel))
            if at in named
            else self._all[at]
            for at in sorted({*named, *self._staying(first, end, sorted(named))})
        ]

    def after_last(self, first: int, rel: RelFile) -> list[Placed]:
        return self.between(first, len(self), rel) if self._matter_at_end(first, rel) else []

    def _matter_at_end(self, first: int, rel: RelFile) -> bool:
        """After a relation's last entry, only its own database's records can matter."""
        return bool(self._naming(rel, first, len(self)))

    def _can_replace_last(self, entry: Entry) -> bool:
        """A filtered dump has a gap at almost every record, and no history needs two in a row."""
        is_unseen = bool(self._all) and self._last_own < self._orders[-1]
        return is_unseen and entry == GAP == self._all[-1].entry

    def _append(self, order: int, place: Place, entry: Entry) -> None:
        if self._can_replace_last(entry):
            self._all[-1], self._orders[-1] = Placed(place, entry), order
            return
        self._of_entry[entry].append(len(self))
        self._all.append(Placed(place, entry))
        self._orders.append(order)

    def _naming(self, rel: RelFile, first: int, end: int) -> set[int]:
        positions = self._of_database.get(rel.database, [])
        return set(positions[bisect_left(positions, first) : bisect_left(positions, end)])

    def _staying(self, first: int, end: int, named: list[int]) -> Iterator[int]:
        for positions in self._of_entry.values():
            if (count := bisect_left(positions, end)) and positions[count - 1] >= first:
                yield positions[count - 1]


class AllGlobalEntries(GlobalEntries):
    """For histories that are not reduced."""

    def _matter_at_end(self, first: int, rel: RelFile) -> bool:
        return True

    def _can_replace_last(self, entry: Entry) -> bool:
        return False

    def _staying(self, first: int, end: int, named: list[int]) -> Iterator[int]:
        return iter(range(first, end))


REDO_POINT, _CHECKPOINT = Entry("redo-point"), Entry("checkpoint")


class WithRedoPoints(GlobalEntries):
    """For restarts. After each of a relation's entries, and each that names its database, the
    first redo point stands for the later ones. It needs its checkpoint's record."""

    def __init__(self, redo_points: Iterable[int]) -> None:
        super().__init__()
        self._ahead = sorted(redo_points, reverse=True)

    def add(self, order: int, item: Record | Run) -> None:
        while self._ahead and (at := _reaching(item, self._ahead[-1])):
            self._append(order + at[0], Place(at[1], self._ahead.pop()), REDO_POINT)
        super().add(order, item)

    def _matter_at_end(self, first: int, rel: RelFile) -> bool:
        return True

    def _staying(self, first: int, end: int, named: list[int]) -> Iterator[int]:
        for at in super()._staying(first, end, named):
            if self._all[at].entry != REDO_POINT:
                yield at
        for start in (first, *(at + 1 for at in named)):
            yield from self._next(_CHECKPOINT, start, end)
            for at in self._next(REDO_POINT, start, end):
                yield from (at, *self._next(_CHECKPOINT, at, end))

    def _next(self, entry: Entry, first: int, end: int) -> list[int]:
        positions = self._of_entry.get(entry, [])
        index = bisect_left(positions, first)
        return [at for at in positions[index : index + 1] if at < end]


def _reaching(item: Record | Run, lsn: int) -> tuple[int, int] | None:
    """How many of the item's records lie below this LSN, and the next one's line. None if all."""
    if isinstance(item, Record):
        return (0, item.line) if item.lsn >= lsn else None
    if item.last_lsn < lsn:
        return None
    below = int(item.batch.lines.lsns[item.first : item.end].searchsorted(np.uint64(lsn)))
    return below, item.batch.first_line + item.first + below
