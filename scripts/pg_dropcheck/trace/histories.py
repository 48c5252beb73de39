"""Cuts a stream of records into one history for each relation, and finds those that are alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pg_dropcheck.common.signals import termination_as_exit
from pg_dropcheck.errors import InputError
from pg_dropcheck.trace.entries import History, Place, Placed, entries_of
from pg_dropcheck.trace.global_entries import AllGlobalEntries, GlobalEntries
from pg_dropcheck.trace.inventory import Inventory
from pg_dropcheck.trace.large_blocks import loses_maps
from pg_dropcheck.trace.reduction import Stretches
from pg_dropcheck.trace.rows import (
    NUMBER_BITS,
    ROW,
    Codes,
    RowCollector,
    Rows,
    changes,
    joined,
    spread,
)
from pg_dropcheck.waldump import Dump, Record, RelFile, format_lsn
from pg_dropcheck.waldump.normalize import Integers
from pg_dropcheck.waldump.runs import Run

MOST_HISTORIES = 50_000
"""Distinct ones. A million records of pgbench with DDL have about 25."""
LONGEST_WHOLE_HISTORY = 2_000
"""TLC's time for one history grows with the square of its length."""

_ROWS_BETWEEN_REDUCTIONS = 100_000

Reduction = Callable[[Stretches], Rows]
"""It is applied again and again, to what it has kept and to the rows since."""


class Alike(NamedTuple):
    entries: History
    rels: list[RelFile]


class Histories(Mapping[RelFile, list[Placed]]):
    """Each is made from its rows when it is asked for."""

    def __init__(self, rows: Rows, codes: Codes, global_entries: GlobalEntries) -> None:
        self._rows, self._codes, self._global_entries = rows, codes, global_entries
        self._positions = global_entries.positions(rows["order"])
        self._starts = np.flatnonzero(changes(rows["relation"]))
        self._relations = rows["relation"][self._starts]
        self._ends = np.append(self._starts[1:], len(rows))[: len(self._starts)]

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[RelFile]:
        return self._codes.relations(self._relations)

    def __getitem__(self, rel: RelFile) -> list[Placed]:
        return [placed for placed, _ in self.with_roles(rel)]

    def with_roles(self, rel: RelFile) -> Iterator[tuple[Placed, int]]:
        """That of a global entry is 0."""
        own, position = self._rows_of(rel), 0
        sorts, global_entries = self._codes.sorts, self._global_entries
        for index, now in enumerate(self._positions[own].data, own.start):
            _, line, _, block, lsn, sort, role = self._rows.item(index)
            if position < now:
                yield from ((placed, 0) for placed in global_entries.between(position, now, rel))
            entry = sorts[sort]._replace(block=block) if block else sorts[sort]
            yield Placed(Place(line, lsn), entry), role
            position = now
        yield from ((placed, 0) for placed in global_entries.after_last(position, rel))

    def _rows_of(self, rel: RelFile) -> slice:
        code = self._codes.of_relation(rel)
        index = self._relations.searchsorted(code)
        if index == len(self) or self._relations[index] != code:
            raise KeyError(rel)
        return slice(self._starts.item(index), self._ends.item(index))

    @cached_property
    def alike(self) -> list[Alike]:
        return [Alike(entries_of(self[rels[0]]), rels) for rels in self.groups]

    @cached_property
    def groups(self) -> list[list[RelFile]]:
        """Relations whose histories differ only in their places."""
        groups: defaultdict[object, list[RelFile]] = defaultdict(list)
        for rel, key in zip(self, self._keys(), strict=True):
            groups[key].append(rel)
        return list(groups.values())

    def count_distinct(self) -> int:
        return len(set(self._keys()))

    def _keys(self) -> Iterator[tuple[bytes, int]]:
        rows, global_entries, numbers = self._rows, self._global_entries, dict[History, int]()

        @cache
        def number_of(directory: int, first: int, end: int | None = None) -> int:
            """Of the global entries between two rows, or without `end` after the last."""
            rel = RelFile(*self._codes.directories[directory], 0)
            if end is None:
                placed = global_entries.after_last(first, rel)
            else:
                placed = global_entries.between(first, end, rel)
            return numbers.setdefault(entries_of(placed), len(numbers) + 1)

        positions, directories = self._positions, rows["relation"] >> NUMBER_BITS
        before = np.roll(positions, 1)
        before[self._starts] = 0
        behind, last = np.flatnonzero(before < positions), self._ends - 1
        missed = np.zeros(len(rows), np.int64)
        columns = (column[behind].tolist() for column in (directories, before, positions))
        missed[behind] = list(map(number_of, *columns))
        tails = map(number_of, directories[last].tolist(), positions[last].tolist())
        table = np.column_stack([missed, rows["sort"], rows["block"], rows["role"]])
        text, bounds = table.tobytes(), np.append(self._starts, len(rows)) * table.strides[0]
        return zip((text[a:b] for a, b in pairwise(bounds.tolist())), tails, strict=True)


@dataclass(frozen=True)
class Wal:
    """A dump that has been read to its end."""

    dump: Dump
    inventory: Inventory
    histories: Histories
    reduced: bool

    @cached_property
    def with_unchecked_maps(self) -> list[RelFile]:
        return [
            rel for each in self.histories.alike if loses_maps(each.entries) for rel in each.rels
        ]

    @property
    def complete(self) -> bool:
        """The dump has every record, and the model is given all that each one does."""
        is_whole = self.dump.record_count > 0 and self.dump.complete
        return is_whole and not (self.inventory.unknown_types or self.with_unchecked_maps)


def _extremes(stretches: Stretches) -> Rows:
    return stretches.without_like_parts(stretches.extremes())


class HistoryBuilder:
    def __init__(
        self,
        reduction: Reduction = _extremes,
        global_entries: GlobalEntries | None = None,
        codes: Codes | None = None,
        only: Integers | None = None,
    ) -> None:
        """`only` are the codes of the relations that are wanted, if not all are."""
        self._codes = codes or Codes()
        self._reduction = reduction
        self._global_entries = GlobalEntries() if global_entries is None else global_entries
        self._only = only
        self._collector = RowCollector(self._codes)
        self._kept: Rows = np.zeros(0, ROW)
        self._order = 0

    def add(self, item: Record | Run) -> bool:
        """Whether it has just reduced the rows."""
        self._global_entries.add(self._order, item)
        if isinstance(item, Run):
            self._collector.add_run(self._order, item)
            self._order += len(item)
        else:
            self._collector.add_record(self._order, item)
            self._order += 1
        # Waiting for half as many as are kept makes the whole time linear.
        if is_due := len(self._collector) > max(_ROWS_BETWEEN_REDUCTIONS, len(self._kept) // 2):
            self._reduce()
        return is_due

    def so_far(self) -> Histories:
        return Histories(self._kept, self._codes, self._global_entries)

    def finish(self) -> Histories:
        self._reduce()
        return self.so_far()

    def _reduce(self) -> None:
        rows = self._collector.take()
        if self._only is not None:
            rows = rows.compress(np.isin(rows["relation"], self._only))
        rows = joined(self._kept, rows)
        rows = rows.take(rows["relation"].argsort(kind="stable"))
        stretches = Stretches(rows, self._codes, self._global_entries)
        # A commit may list a file twice, and its template does not show that.
        twice = stretches.where(lambda sort: sort.kind == "drop")
        twice &= ~changes(rows["relation"], rows["order"])
        if twice.any():
            stretches = Stretches(rows.compress(~twice), self._codes, self._global_entries)
        self._kept = self._reduction(stretches)


def read_wal(
    dump: Dump,
    reduce: bool = True,
    on_progress: Callable[[], object] = lambda: None,
) -> Wal:
    inventory = Inventory()
    builder = HistoryBuilder() if reduce else HistoryBuilder(attrgetter("rows"), AllGlobalEntries())
    relations_at_next_count = MOST_HISTORIES
    with reading(dump):
        for item in dump.in_runs(on_progress):
            inventory.add(item, dump)
            if builder.add(item) and len(histories := builder.so_far()) > relations_at_next_count:
                if histories.count_distinct() > MOST_HISTORIES:
                    raise _too_many(dump, histories)
                relations_at_next_count = 4 * len(histories)
    if len((histories := builder.finish()).groups) > MOST_HISTORIES:
        raise _too_many(dump, histories)
    return Wal(dump, inventory, histories, reduce)


def _too_many(dump: Dump, histories: Histories) -> InputError:
    ends = sorted(histories[rels[0]][-1].place.lsn for rels in histories.groups)
    return InputError(
        f"{dump.name} passes the limit of {MOST_HISTORIES:,} distinct relation histories, in the "
        f"records from {format_lsn(dump.start)} to {format_lsn(ends[MOST_HISTORIES])}. "
        "Dump that range in two halves, and the rest apart."
    )


def read_whole(wal: Wal, rels: Collection[RelFile]) -> dict[RelFile, list[Placed]]:
    """These relations' histories with every reference, less those that are too long for TLC."""
    if not rels or not wal.dump.can_be_read_again:
        return {}

    def beginnings(stretches: Stretches) -> Rows:
        _, lengths = np.unique(stretches.rows["relation"], return_counts=True)
        return stretches.rows.compress(spread(lengths)[1] <= LONGEST_WHOLE_HISTORY)

    codes = Codes()
    histories = read_again(wal, HistoryBuilder(beginnings, None, codes, codes.of_relations(rels)))
    return {rel: whole for rel, whole in histories.items() if len(whole) <= LONGEST_WHOLE_HISTORY}


def read_again(
    wal: Wal, builder: HistoryBuilder, show: Callable[[str], None] = lambda _: None
) -> Histories:
    total = wal.dump.record_count
    with reading(wal.dump.again()) as dump:
        for item in dump.in_runs(lambda: show(f"read {dump.record_count:,} of {total:,} again")):
            # A live WAL directory has grown since.
            if (excess := dump.record_count - total) > 0:
                if isinstance(item, Run) and len(item) > excess:
                    builder.add(Run(item.batch, item.first, item.end - excess))
                break
            builder.add(item)
    if dump.record_count < total or dump.start != wal.dump.start:
        raise changed_while_read(dump)
    return builder.finish()


def changed_while_read(dump: Dump) -> InputError:
    return InputError(f"{dump.name} changed while it was read. Run this on a finished copy.")


@contextmanager
def reading(dump: Dump) -> Iterator[Dump]:
    # A WAL directory has a pg_waldump running, and temporary files.
    with termination_as_exit(), closing(dump):
        yield dump
