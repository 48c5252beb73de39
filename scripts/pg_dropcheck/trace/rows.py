"""The entries of particular relations as rows of an array, since a long dump has millions."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pg_dropcheck.trace.entries import Entry, relation_entries
from pg_dropcheck.waldump import Record, RelFile
from pg_dropcheck.waldump.normalize import Integers
from pg_dropcheck.waldump.runs import Batch, Run

NUMBER_BITS = 34
"""A dump's file and block numbers have at most ten digits."""
_NUMBER_MASK = (1 << NUMBER_BITS) - 1

# `order` counts the dump's records. `relation` and `sort` are codes. A reduction sets `role`.
ROW = np.dtype(
    [
        *((name, np.int64) for name in ("order", "line", "relation", "block")),
        ("lsn", np.uint64),
        ("sort", np.int32),
        ("role", np.int32),
    ]
)
Rows = NDArray[np.void]
Flags = NDArray[np.bool_]


class Codes:
    """Numbers for relations, and for sorts of entry. A sort is an entry without its block."""

    def __init__(self) -> None:
        self.sorts: list[Entry] = []
        self.directories: list[tuple[int, int]] = []
        self._of_sort: dict[tuple[object, ...], int] = {}
        self._of_directory: dict[tuple[int, int], int] = {}

    def of_relation(self, rel: RelFile) -> int:
        if (code := self._of_directory.get(directory := rel[:2])) is None:
            code = self._of_directory[directory] = len(self.directories)
            self.directories.append(directory)
        return code << NUMBER_BITS | rel.number

    def of_relations(self, rels: Iterable[RelFile]) -> Integers:
        return np.fromiter(map(self.of_relation, rels), np.int64)

    def of_sort(self, entry: Entry) -> int:
        key = entry.kind, entry.fork, entry.how, entry.forks
        if (code := self._of_sort.get(key)) is None:
            code = self._of_sort[key] = len(self.sorts)
            self.sorts.append(entry._replace(block=0))
        return code

    def relations(self, codes: Integers) -> Iterator[RelFile]:
        directories = np.array(self.directories, np.int64).reshape(-1, 2)[codes >> NUMBER_BITS]
        fields = zip(*directories.T.tolist(), (codes & _NUMBER_MASK).tolist(), strict=True)
        return map(partial(tuple.__new__, RelFile), fields)  # in half the time that _make() takes


class RowCollector:
    def __init__(self, codes: Codes) -> None:
        self._codes = codes
        self._decoded: list[tuple[int, ...]] = []
        self._collected: list[Rows] = []
        self._collected_count = 0
        self._batch: Batch | None = None
        self._runs: list[tuple[int, int, int]] = []
        # Each entry of each template: its directory and sort, and which parameters it takes.
        self._steps: list[tuple[int, int, int]] = []
        self._first_steps = [0]
        self._arrays: tuple[Integers, Integers] | None = None

    def __len__(self) -> int:
        """Without the latest batch."""
        return self._collected_count + len(self._decoded)

    def add_record(self, order: int, record: Record) -> None:
        codes, line, lsn = self._codes, record.line, record.lsn
        for rel, entry in relation_entries(record):
            row = order, line, codes.of_relation(rel), entry.block, lsn, codes.of_sort(entry), 0
            self._decoded.append(row)

    def add_run(self, order: int, run: Run) -> None:
        if run.batch is not self._batch:
            self._expand_runs()
            self._batch = run.batch
        self._runs.append((run.first, len(run), order))

    def take(self) -> Rows:
        """The rows since the last call, in the dump's order."""
        self._expand_runs()
        rows = joined(np.array(self._decoded, ROW), *self._collected)
        self._decoded, self._collected, self._collected_count = [], [], 0
        return rows.take(rows["order"].argsort(kind="stable"))

    def _expand_runs(self) -> None:
        if self._batch is None or not self._runs:
            return
        _, first_line, lines, template_numbers, templates = self._batch
        first_steps, steps = self._steps_of(templates.records)
        firsts, lengths, orders = np.array(self._runs).T
        self._runs = []
        of_run, within = spread(lengths)
        indexes, orders = firsts[of_run] + within, orders[of_run] + within
        numbers = template_numbers[indexes]
        of_line, within = spread(np.diff(first_steps)[numbers])
        indexes, chosen = indexes[of_line], first_steps[numbers][of_line] + within
        relation, block, sort = (column[chosen] for column in steps)
        before_first = lines.first_parameters[indexes] - 1

        rows = np.zeros(len(indexes), ROW)
        rows["order"], rows["line"] = orders[of_line], indexes + first_line
        rows["lsn"], rows["sort"] = lines.lsns[indexes], sort
        position = relation & _NUMBER_MASK
        rows["relation"] = relation - position + lines.parameters[before_first + position]
        rows["block"] = np.where(block > 0, lines.parameters[before_first + block], 0)
        self._collected.append(rows)
        self._collected_count += len(rows)

    def _steps_of(self, templates: list[Record]) -> tuple[Integers, Integers]:
        codes = self._codes
        for template in templates[len(self._first_steps) - 1 :]:
            self._steps += [
                (codes.of_relation(rel), entry.block, codes.of_sort(entry))
                for rel, entry in relation_entries(template)
            ]
            self._first_steps.append(len(self._steps))
            self._arrays = None
        if self._arrays is None:
            steps = np.array(self._steps, np.int64).reshape(-1, 3)
            self._arrays = np.array(self._first_steps), steps.T.copy()
        return self._arrays


def joined(*parts: Rows) -> Rows:
    """As bytes, since numpy would copy each field on its own."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(ROW)


def spread(counts: Integers) -> tuple[Integers, Integers]:
    """For groups of these sizes laid end to end: each item's group, and its index there."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


def changes(*columns: NDArray[Any]) -> Flags:
    """The first item, and each that differs from the one before it in some column."""
    changed = np.zeros(len(columns[0]), np.bool_)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def ends_of_groups(starts: Flags) -> Flags:
    """The first and the last item of each group."""
    return np.asarray(starts | np.roll(starts, -1))
