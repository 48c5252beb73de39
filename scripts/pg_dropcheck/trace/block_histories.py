"""The histories in which restarts are tried: one for each block that is worth watching.

A second replay depends on pages, and on where the redo points lie, so this reduction keeps more
than that of reduction.py. It too is syntactic, and blind to release and design.

- Only relations that the dump creates, truncates or drops have a history. Replay can do nothing
  to the files of the others but make them longer.
- Redo points are barriers. Between two of a relation's own entries the first stands for all.
- Each history watches one block that some record removes. Between two barriers it keeps the first
  and the last reference to that block of each access, and the others' as reduction.py does.
- Blocks are alike if their references fall at the same places, and no number in the history lies
  between them. The lowest and the highest stand for the rest.
- A long row of checkpoint intervals with only references is thinned (intervals.py). In its middle,
  references name no number, and most count as falling at the same place. Of blocks that are alike
  only so, the first and the last to be referred to are watched as well.
- A copied database may have no other record in the dump, so the copy's directory has a history of
  its own, with the later records that name its source. As for a relation, there must be one.

A seeded property test holds the hazards to those of the whole histories.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

import numpy as np

from pg_dropcheck.trace.entries import Entry, History, Place, Placed, entries_of, source_entry
from pg_dropcheck.trace.global_entries import REDO_POINT, WithRedoPoints
from pg_dropcheck.trace.histories import HistoryBuilder, Wal, read_again
from pg_dropcheck.trace.intervals import Block, Intervals
from pg_dropcheck.trace.reduction import Stretches
from pg_dropcheck.trace.rows import Codes, Flags, Rows, changes, ends_of_groups
from pg_dropcheck.waldump import RelFile
from pg_dropcheck.waldump.normalize import Integers
from pg_dropcheck.waldump.records import FORKS

MOST_BLOCKS = 64
MOST_REFERENCES = 300_000

_NONE_REMOVED = 1 << 40
# A row's roles: only the history of its own block has it; its block is followed; it would be, but
# for want of room.
_OF_ITS_BLOCK, _FOLLOWED, _TURNED_AWAY = 1, 2, 4

# A reference, and how many of the history's entries come before it.
_Inserted = tuple[int, Placed]


# A relation or a directory, and a way to get one of its histories back with the places in the dump.
Owner = tuple[str, Callable[[], Sequence[Placed]]]


@dataclass(frozen=True)
class RestartHistories:
    owners: Mapping[History, Sequence[Owner]]
    redo_points: int
    relations: int
    cut_short: Sequence[str]
    """Relations with more blocks than have a history."""


def read_for_restarts(
    wal: Wal, show: Callable[[str], None] = lambda _: None, only: Container[RelFile] | None = None
) -> RestartHistories:
    checkpoints = [pair for pair in wal.inventory.checkpoints if pair[0] >= wal.dump.start]
    redo_points = sorted({redo for redo, _ in checkpoints})
    groups, histories_of = _read_again(wal, redo_points, show, only)
    owners: defaultdict[History, list[Owner]] = defaultdict(list)
    cut_short = []
    for rels in groups:
        histories, names = histories_of(rels[0]), list(map(wal.inventory.path_of, rels))
        blocks = histories.blocks_to_watch()
        if histories.overflowed or len(blocks) > MOST_BLOCKS:
            cut_short += names
        for block in blocks[:MOST_BLOCKS]:
            makers = (_HistoryOfBlock(histories_of, rel, block) for rel in rels)
            owners[entries_of(histories.history_of(block))] += zip(names, makers, strict=True)
    for name, own in directory_entries(wal):
        if len(own) > 1:
            history = with_checkpoints(own, _first_after_each(own, checkpoints))
            owners[entries_of(history)].append((name, history.copy))
    return RestartHistories(dict(owners), len(redo_points), sum(map(len, groups)), cut_short)


def _read_again(
    wal: Wal,
    redo_points: Sequence[int],
    show: Callable[[str], None],
    only: Container[RelFile] | None,
) -> tuple[list[list[RelFile]], Callable[[RelFile], "BlockHistories"]]:
    """The relations that are alike, and a way to get the histories of each.

    Before 17, only a checkpoint's record tells where its redo point was.
    """
    lowest: dict[RelFile, int] = {}
    for entries, rels in wal.histories.alike:
        if (block := _lowest_removed(entries)) is not None:
            lowest |= {rel: block for rel in rels if only is None or rel in only}
    codes = Codes()
    following = _Following(codes.of_relations(lowest), lowest.values())
    builder = HistoryBuilder(following, WithRedoPoints(redo_points), codes, following.relations)
    histories = read_again(wal, builder, show) if lowest else builder.finish()

    @lru_cache(maxsize=64)
    def histories_of(rel: RelFile) -> BlockHistories:
        return BlockHistories.of(histories.with_roles(rel), lowest[rel])

    return histories.groups, histories_of


def _lowest_removed(history: History) -> int | None:
    """The lowest main-fork block that a record removes. None if no record changes the files."""
    lowest = [
        entry.block if entry.kind == "truncate" else _NONE_REMOVED if entry.kind == "create" else 0
        for entry in history
        if entry.kind in ("create", "truncate", "drop") or entry.how in ("here", "same-database")
    ]
    return min(lowest, default=None)


class _Following:
    """The reduction. It follows the blocks that some record removes, as far as there is room."""

    def __init__(self, relations: Integers, lowest: Iterable[int]) -> None:
        order = relations.argsort()
        self.relations, self._lowest = relations[order], np.fromiter(lowest, np.int64)[order]
        self._full_at: int | None = None

    def __call__(self, stretches: Stretches) -> Rows:
        rows, is_main = stretches.rows, stretches.where(lambda sort: sort.fork == "main")
        lowest = self._lowest[self.relations.searchsorted(rows["relation"])]
        is_removed = lowest <= np.where(is_main, rows["block"], _NONE_REMOVED - 1)
        is_removed &= stretches.where(lambda sort: sort.kind == "reference")
        members = np.flatnonzero(is_removed)
        keys = [rows["block"][members], rows["sort"][members], stretches.numbers[members]]
        order = np.lexsort(keys)
        ends = members[order][ends_of_groups(changes(*(key[order] for key in keys)))]

        is_followed, is_extreme = is_removed, stretches.extremes()
        if self._full_at is None and len(ends) > MOST_REFERENCES:
            self._full_at = np.sort(rows["order"][ends])[MOST_REFERENCES]
        if self._full_at is not None:
            is_followed = _begun_before(self._full_at, stretches, is_removed)
        is_end = np.zeros(len(rows), np.bool_)
        is_end[ends] = True
        was_turned_away = rows["role"] & _TURNED_AWAY > 0
        is_turned_away = (is_removed & ~is_followed) | was_turned_away
        rows["role"] = _OF_ITS_BLOCK * ~is_extreme + _FOLLOWED * is_followed
        # The mark goes on the relation's first row, which always stays.
        first_rows = rows["relation"].searchsorted(rows["relation"][is_turned_away])
        rows["role"][first_rows] |= _TURNED_AWAY
        return stretches.without_like_parts(is_extreme | (is_end & is_followed))


def _begun_before(order: int, stretches: Stretches, references: Flags) -> Flags:
    """Those to a block that has one before this record. Another may have lost its earlier ones."""
    members = np.flatnonzero(references)
    rows, forks = stretches.rows, stretches.of_sorts(_fork_number)
    keys = rows["block"], forks, rows["relation"]
    members = members[np.lexsort([key[members] for key in keys])]
    starts = changes(*(key[members] for key in keys))
    begun = np.zeros_like(references)
    begun[members] = (rows["order"][members[starts]] < order)[np.cumsum(starts) - 1]
    return begun


def _fork_number(sort: Entry) -> int:
    return FORKS.index(sort.fork) if sort.kind == "reference" else -1


@dataclass
class BlockHistories:
    entries: list[Placed]
    """Those that the histories of all blocks have."""
    references: dict[Block, list[_Inserted]]
    lowest: int
    overflowed: bool = False
    """Some blocks were not followed, for want of room."""

    @classmethod
    def of(cls, with_roles: Iterable[tuple[Placed, int]], lowest: int) -> "BlockHistories":
        made = cls([], {}, lowest)
        for placed, role in with_roles:
            made.overflowed |= bool(role & _TURNED_AWAY)
            if role & _FOLLOWED:
                own = made.references.setdefault((placed.entry.fork, placed.entry.block), [])
            if role & _OF_ITS_BLOCK:
                own.append((len(made.entries), placed))
            else:
                made.entries.append(placed)
        return made

    def blocks_to_watch(self) -> list[Block]:
        """Those that the history names come first, and then the higher ones."""
        cuts = {entry.block for _, entry in self.entries if entry.kind == "truncate"}
        intervals = Intervals(self.entries)
        named: set[Block] = set()
        in_middles: defaultdict[Block, list[tuple[int, str]]] = defaultdict(list)
        for at, (_, entry) in enumerate(self.entries):
            if entry.kind == "reference" and intervals.middle_at(at):
                in_middles[entry.fork, entry.block].append((at, entry.how))
            elif entry.kind == "reference":
                named.add((entry.fork, entry.block))
        # A base backup may have one page more than the records show.
        ends = (block + 1 for fork, block in (*named, *in_middles) if fork == "main")
        beyond = sorted(end for end in ends if end >= self.lowest)[-1:]
        edges = {("main", block) for block in (*cuts, *beyond, self.lowest % _NONE_REMOVED)}
        numbers = sorted(cuts | {block for _, block in named})
        # Each block with the positions of its first and its last reference.
        alike: defaultdict[object, list[tuple[Block, int, int]]] = defaultdict(list)
        for block in self.references.keys() - named - edges:
            inserted = ((at - 1, placed.entry.how) for at, placed in self.references[block])
            places = sorted([*in_middles.get(block, ()), *inserted], key=itemgetter(0))
            outlook = intervals.outlook(block, places)
            span = (places[0][0], places[-1][0]) if places else (0, 0)
            alike[block[0], bisect_right(numbers, block[1]), outlook].append((block, *span))
        if self.overflowed:
            edges &= self.references.keys()
        others = {
            pick(blocks, key=itemgetter(by, 0))[0]
            for blocks in alike.values()
            for pick, by in ((min, 0), (max, 0), (min, 1), (max, 2))
        }
        return [*sorted(edges | (named & self.references.keys())), *sorted(others, reverse=True)]

    def history_of(self, block: Block) -> list[Placed]:
        history: list[Placed] = []
        done = 0
        for position, placed in self.references.get(block, ()):
            history += [*self.entries[done:position], placed]
            done = position
        history = Intervals([*history, *self.entries[done:]], block).thinned()
        return [Placed(Place(0, 0), Entry("watch", *block)), *with_distances(history)]


@dataclass(slots=True)
class _HistoryOfBlock:
    """Much smaller than a functools.partial, and there is one for each dropped file."""

    histories_of: Callable[[RelFile], BlockHistories]
    rel: RelFile
    block: Block

    def __call__(self) -> list[Placed]:
        return self.histories_of(self.rel).history_of(self.block)


def directory_entries(wal: Wal) -> Iterator[tuple[str, list[Placed]]]:
    """Each file copy's target, with the copy and the later records that name its source."""
    for copied_at, copy in wal.inventory.database_copies:
        later = [
            Placed(place, entry)
            for place, drop in wal.inventory.database_drops
            if place > copied_at and (entry := source_entry(drop, copy))
        ]
        directory = RelFile(copy.target_tablespace, copy.target_database, 0).path.removesuffix("/0")
        yield directory, [Placed(copied_at, Entry("database-copy", "source", how="here")), *later]


def _first_after_each(
    own: Sequence[Placed], checkpoints: Sequence[tuple[int, int]]
) -> list[tuple[int, int]]:
    starts = [-1, *(placed.place.lsn for placed in own[:-1])]
    indices = {bisect_right(checkpoints, lsn, key=itemgetter(0)) for lsn in starts}
    return [checkpoints[index] for index in sorted(indices) if index < len(checkpoints)]


def with_checkpoints(own: Sequence[Placed], checkpoints: Iterable[tuple[int, int]]) -> list[Placed]:
    """A directory's history. The block that it watches stands for any of the copy's."""
    moments = [
        Placed(Place(0, lsn), Entry(kind))
        for pair in checkpoints
        for lsn, kind in zip(pair, ("redo-point", "checkpoint"), strict=True)
    ]
    history = sorted([*moments, *own], key=lambda placed: placed.place.lsn)
    return with_distances([Placed(Place(0, 0), Entry("watch", "main")), *history])


def with_distances(history: Sequence[Placed]) -> list[Placed]:
    """Gives each redo point the distance to its checkpoint's record, which is the next."""

    def backwards() -> Iterator[Placed]:
        distance = len(history)
        for place, entry in reversed(history):
            distance = 0 if entry.kind == "checkpoint" else distance + 1
            yield Placed(place, entry._replace(block=distance) if entry == REDO_POINT else entry)

    return list(backwards())[::-1]
