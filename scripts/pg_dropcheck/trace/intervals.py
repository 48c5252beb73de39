"""Shortens a history in which many checkpoint intervals do the same.

Replay may start at any redo point over the files of any later moment, so a table that grows
through n checkpoints has n² replays. This reduction is syntactic, and blind to release and design.

An interval runs from one redo point to the next. It is plain if it has no record on the relation's
files, only on their blocks. In a row of plain intervals the first and the last stay whole, since
crash recovery can replay each together with its neighbour. The rest of the row is its middle.

Blocks are in one zone unless the watched block, a truncation's target, or a segment's end next to
either lies between them. Of a middle's entries, these stay:

- The first write in each zone, so that a stop can leave a file that ends in any.
- The first of each sort, and each fork's first read and write to follow uses of just those other
  forks, since a redo point or since a record that may empty the size cache. Firsts count anew
  after each new kind of record for all relations.
- The last of each sort in each zone. So whatever lies ahead of a redo point that is left out, the
  same sorts in the same zones lie ahead of one that stays.
- The highest write and the highest read, which show the file's size.
- With each of those, its redo point, the first uses of forks that it follows, and the write that
  lets it find its page. Between any two, one record of each kind that is for all relations.

A seeded property test holds the hazards to those of the whole histories.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, pairwise

from pg_dropcheck.model.bounds import RELSEG_SIZE
from pg_dropcheck.trace.entries import ON_BLOCKS, Entry, Placed

Block = tuple[str, int]
# The positions of an entry and of those that must stay with it.
_Needs = tuple[int, ...]

SHORTEST_ROW = 4
"""One with fewer intervals stays whole."""

_MOMENTS = frozenset({"redo-point", "checkpoint"})
_PLAIN = _MOMENTS | ON_BLOCKS


class Intervals:
    """Positions are indices into the history."""

    def __init__(self, history: Sequence[Placed], watched: Block | None = None) -> None:
        self._history, self._watched = history, watched
        self._starts = [i for i, (_, entry) in enumerate(history) if entry.kind == "redo-point"]
        self._middles: list[range] = []
        if len(self._starts) < SHORTEST_ROW:
            return
        intervals = map(range, self._starts, [*self._starts[1:], len(history)])
        for is_plain, group in groupby(intervals, key=self._is_plain):
            if is_plain and len(row := list(group)) >= SHORTEST_ROW:
                self._middles.append(range(row[0].stop, row[-1].start))

    def thinned(self) -> list[Placed]:
        kept: list[Placed] = []
        done = 0
        for middle in self._middles:
            kept += self._history[done : middle.start]
            kept += (self._history[position] for position in self._needed(middle))
            done = middle.stop
        return [*kept, *self._history[done:]]

    def middle_at(self, position: int) -> range | None:
        index = bisect_right(self._middles, position, key=lambda middle: middle.start)
        return self._middles[index - 1] if index and position in self._middles[index - 1] else None

    def outlook(self, block: Block, references: Sequence[tuple[int, str]]) -> Hashable:
        """What tells this block from others. Each reference has a position and an access. In a
        middle, the position only says whether it is the block's first in its interval, and which
        milestones it follows."""
        marks: list[Hashable] = []
        for middle, group in groupby(references, key=lambda each: self.middle_at(each[0])):
            if middle is None:
                marks += group
                continue
            ways = frozenset(
                (
                    how,
                    self._interval_at(at) > self._interval_at(old),
                    bisect_right(self._milestones, at),
                )
                for (old, _), (at, how) in pairwise([(-1, ""), *group])
            )
            marks.append((middle, self._zone(*block), ways))
        return tuple(marks)

    def _entries(self, positions: range) -> Iterator[tuple[int, Entry]]:
        return ((position, self._history[position].entry) for position in positions)

    def _interval_at(self, position: int) -> int:
        return bisect_right(self._starts, position)

    def _is_plain(self, interval: range) -> bool:
        return all(e.kind in _PLAIN or _is_for_all(e) for _, e in self._entries(interval))

    @cached_property
    def _borders(self) -> dict[str, list[int]]:
        """The first block of each zone, by fork."""
        borders = {"main": {0, *(e.block for _, e in self._history if e.kind == "truncate")}}
        if self._watched:
            fork, block = self._watched
            borders.setdefault(fork, set()).update((block, block + 1))
        segments = {block // RELSEG_SIZE + step for block in borders["main"] for step in (0, 1)}
        borders["main"].update(segment * RELSEG_SIZE for segment in segments)
        return {fork: sorted(blocks) for fork, blocks in borders.items()}

    @cached_property
    def _milestones(self) -> list[int]:
        """In each middle, the first write in each zone, and the first and the last of each rare
        record for all relations. Any of these can end the time for which a wrong size lasts."""
        first: dict[Hashable, int] = {}
        last: dict[Hashable, int] = {}
        for middle in self._middles:
            for position, entry in self._entries(middle):
                if entry.kind == "reference" and entry.how != "read":
                    zone = self._zone(entry.fork, entry.block)
                    first.setdefault((middle, entry.fork, zone), position)
                elif _is_for_all(entry) and entry.kind != "checkpoint":
                    first.setdefault((middle, entry), position)
                    last[middle, entry] = position
        return sorted({*first.values(), *last.values()})

    def _zone(self, fork: str, block: int) -> int:
        return bisect_right(self._borders.get(fork, ()), block)

    def _needed(self, middle: range) -> list[int]:
        kept = self._needed_references(middle)
        intervals = set(map(self._interval_at, kept))
        # Any record for all relations may empty the size cache, so one of each kind stays.
        for before, after in pairwise([middle.start - 1, *sorted(kept), middle.stop]):
            between = self._entries(range(before + 1, after))
            for entry, position in {e: at for at, e in between if _is_for_all(e)}.items():
                kept.add(position)
                if entry.kind == "checkpoint":
                    intervals.add(self._interval_at(position))
        return [
            position
            for position, entry in self._entries(middle)
            if position in kept
            or (entry.kind in _MOMENTS and self._interval_at(position) in intervals)
        ]

    def _needed_references(self, middle: range) -> set[int]:
        choice = _Choice(self._watched)
        # What the interval before has done to the size cache lasts into the middle.
        for position, entry in self._entries(range(self._previous_start(middle), middle.start)):
            choice.pass_over(position, entry)
        for position, entry in self._entries(middle):
            choice.consider(position, entry, self._zone(_numbered_in(entry), entry.block))
        return {position for position in choice.needed() if position in middle}

    def _previous_start(self, middle: range) -> int:
        return self._starts[self._interval_at(middle.start) - 2]


class _Choice:
    """Takes a middle's entries in order, and remembers those that must stay."""

    def __init__(self, watched: Block | None) -> None:
        self._watched = watched
        self._first: dict[Hashable, _Needs] = {}
        self._last: dict[Hashable, _Needs] = {}
        self._highest: dict[Hashable, tuple[int, _Needs]] = {}
        self._in_middle, self._in_interval = _Writes(watched), _Writes(watched)
        self._page_from: dict[int, _Needs] = {}
        self._met: frozenset[Entry] = frozenset()
        self._is_after_checkpoint = False
        # Each fork's first use since the redo point, and since the sizes may have been forgotten.
        self._since_start: dict[tuple[str, str], int] = {}
        self._since_forgetting: dict[tuple[str, str], int] = {}

    def needed(self) -> Iterator[int]:
        highest = (needs for _, needs in self._highest.values())
        for position in chain(*self._first.values(), *self._last.values(), *highest):
            yield from (position, *self._page_from.get(position, ()))

    def consider(self, position: int, entry: Entry, zone: int) -> None:
        if entry.kind in ON_BLOCKS:
            self._consider_use(position, entry, zone)
        elif entry.kind not in _MOMENTS:
            self._met |= {entry}
            self._first.setdefault(self._met, (position,))
        self.pass_over(position, entry)

    def pass_over(self, position: int, entry: Entry) -> None:
        if entry.kind == "redo-point":
            self._since_start, self._in_interval = {}, _Writes(self._watched)
            self._is_after_checkpoint = False
        elif _is_for_all(entry):
            self._since_forgetting = {}
            self._is_after_checkpoint |= entry.kind == "checkpoint"
        else:
            self._since_start.setdefault((entry.kind, entry.fork), position)
            self._since_forgetting.setdefault((entry.kind, entry.fork), position)

    def _consider_use(self, position: int, entry: Entry, zone: int) -> None:
        fork, block, met = _numbered_in(entry), entry.block, self._met
        needs = (position, *self._since_start.values(), *self._since_forgetting.values())
        is_write = entry.kind == "reference" and entry.how != "read"
        if is_write:
            self._first.setdefault((met, fork, zone), needs)
            self._in_middle.add(fork, block, position)
            self._in_interval.add(fork, block, position)
            older: _Needs = ()
            # A backup may have copied the segment just before this filled it.
            is_special = (block + 1) % RELSEG_SIZE == 0
        else:
            recent = self._in_interval.reaching(fork, block)
            older = self._in_middle.reaching(fork, block)
            self._page_from[position] = recent or older or self._in_middle.furthest(fork)
            # Without full-page images, a replay from this redo point may not find the page.
            is_special = not recent
        if entry.kind == "reference" and not older:
            highest = self._highest.setdefault((fork, is_write), (block, needs))
            self._highest[fork, is_write] = (block, needs) if block > highest[0] else highest
        side = self._is_after_checkpoint if (fork, block) == self._watched else None
        sort = entry.kind, fork, entry.how, is_special, side
        self._first.setdefault((met, sort), needs)
        for since, uses in enumerate((self._since_start, self._since_forgetting)):
            others = tuple(use for use in uses if use != (entry.kind, entry.fork))
            self._first.setdefault((met, entry.kind, fork, is_write, since, others), needs)
        self._last[sort, zone] = needs


def _numbered_in(entry: Entry) -> str:
    """The maps' implied updates name a heap block."""
    return entry.fork or "main"


def _is_for_all(entry: Entry) -> bool:
    return entry.kind in ("checkpoint", "tablespace-drop") or entry.how == "elsewhere"


class _Writes:
    """The highest write to each fork, and the last to the watched block."""

    def __init__(self, watched: Block | None) -> None:
        self._watched = watched
        self._highest: dict[str, tuple[int, int]] = {}
        self._to_watched: _Needs = ()

    def add(self, fork: str, block: int, position: int) -> None:
        if block > self._highest.get(fork, (-1, 0))[0]:
            self._highest[fork] = block, position
        if (fork, block) == self._watched:
            self._to_watched = (position,)

    def reaching(self, fork: str, block: int) -> _Needs:
        """The write that has given this block a page, if there is one."""
        if (fork, block) == self._watched:
            return self._to_watched
        return self.furthest(fork) if block <= self._highest.get(fork, (-1, 0))[0] else ()

    def furthest(self, fork: str) -> _Needs:
        return self._highest[fork][1:] if fork in self._highest else ()
