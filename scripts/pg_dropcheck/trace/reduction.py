"""Shortens the histories. The reduction is syntactic, and blind to release and design.

It works between barriers, which are all entries other than references and map updates:

- Of the references of one fork and access, only the first and the highest stay.
- A plain read goes if an image or an initialisation has reached its block.

A gap makes the spec forget the files, and a filtered dump has one at almost every record. Between
two gaps, a relation may have nothing but references and map updates. Such a part goes if an earlier
one had the same sorts of entry.

That settles every path. It settles that a relation has no hazard only while its cached sizes are
right, which is for the spec to say. `read_whole` gives the others their references back.

A seeded property test holds the results to those of the whole histories.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from pg_dropcheck.trace.entries import ON_BLOCKS, Entry, Placed
from pg_dropcheck.trace.global_entries import GlobalEntries
from pg_dropcheck.trace.rows import NUMBER_BITS, Codes, Flags, Rows, changes, ends_of_groups
from pg_dropcheck.waldump.normalize import Integers
from pg_dropcheck.waldump.records import FORKS

_EXTENDING = frozenset({"image", "init", "read-or-init", "extend"})


class Stretches:
    """Rows in order of relation and then of the dump, and the barriers between them."""

    def __init__(self, rows: Rows, codes: Codes, global_entries: GlobalEntries) -> None:
        self.rows = rows
        self.codes, self._global_entries = codes, global_entries
        self._sorts = rows["sort"].astype(np.intp)

    def of_sorts(self, value_of: Callable[[Entry], int]) -> NDArray[np.int8]:
        """A small number for each row, by its sort."""
        return np.fromiter(map(value_of, self.codes.sorts), np.int8).take(self._sorts)

    def where(self, condition: Callable[[Entry], bool]) -> Flags:
        return self.of_sorts(condition).view(np.bool_)

    @cached_property
    def is_barrier(self) -> Flags:
        return self.where(lambda sort: sort.kind not in ON_BLOCKS)

    @cached_property
    def numbers(self) -> Integers:
        """Of each row's stretch. A barrier has one to itself."""
        positions = self._global_entries.positions(self.rows["order"])
        starts = changes(self.rows["relation"], positions, self.is_barrier) | self.is_barrier
        return np.cumsum(starts)

    def extremes(self) -> Flags:
        """The rows that the reduction keeps."""
        # These rise from each stretch to the next, so one running maximum serves them all.
        heights = self.numbers << NUMBER_BITS | self.rows["block"]
        sorts = np.where(self.is_barrier, -1, self._sorts).astype(np.int8)
        for fork in FORKS:
            sorts[self._reached_reads(fork, heights)] = -1
        kept = self.is_barrier.copy()
        for sort in range(len(self.codes.sorts)):
            members = np.flatnonzero(sorts == sort)
            rising = members[changes(np.maximum.accumulate(heights[members]))]
            kept[rising[ends_of_groups(changes(self.numbers[rising]))]] = True
        return kept

    def without_like_parts(self, kept: Flags) -> Rows:
        """The kept rows, less the parts between gaps that say nothing new."""
        rows = self.rows.compress(kept)
        parts, has_database_record = self._global_entries.parts(rows["order"])
        starts = np.flatnonzero(changes(rows["relation"], parts))
        relations = rows["relation"][starts]
        sorts = np.bitwise_or.reduceat(1 << rows["sort"].astype(np.int64), starts)
        stays = np.logical_or.reduceat(self.is_barrier[kept] | has_database_record, starts)
        # The first part has no gap before it, and the last may yet grow.
        stays |= ends_of_groups(changes(relations))
        others = np.flatnonzero(~stays)
        others = others[np.lexsort([sorts[others], relations[others]])]
        stays[others[changes(sorts[others], relations[others])]] = True
        return rows.compress(np.repeat(stays, np.diff(starts, append=len(rows))))

    def _reached_reads(self, fork: str, heights: Integers) -> Integers:
        extends = self.where(lambda sort: sort.fork == fork and sort.how in _EXTENDING)
        if not extends.any():
            return np.zeros(0, np.int64)
        reads = self.where(lambda sort: sort.fork == fork and sort.how == "read")
        return np.flatnonzero(reads & (heights <= np.maximum.accumulate(heights * extends)))


def without_repeats(history: Iterable[Placed]) -> list[Placed]:
    """Leaves out a record that only does to the same blocks what the one before it did.

    This is all that may go where page contents matter, as they do in a second replay.
    """
    kept: list[Placed] = []
    previous: list[Entry] = []
    for _, group in groupby(history, key=lambda placed: placed.place):
        record = list(group)
        entries = [placed.entry for placed in record]
        if entries != previous or any(entry.kind not in ON_BLOCKS for entry in entries):
            kept += record
        previous = entries
    return kept
