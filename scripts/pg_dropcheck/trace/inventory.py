"""What a dump says outright: its counts, and the records that remove buffers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pg_dropcheck.trace.entries import Place
from pg_dropcheck.waldump import (
    Checkpoint,
    Create,
    DatabaseCopy,
    DatabaseDrop,
    DropFiles,
    Dump,
    ParameterChange,
    Record,
    RelFile,
    Truncate,
    Unknown,
)
from pg_dropcheck.waldump.runs import Run
from pg_dropcheck.waldump.server_info import parse_time


class Removal(NamedTuple):
    place: Place
    kind: str
    rels: tuple[RelFile, ...]
    subject: tuple[str, ...]
    """The files or directories, for display."""
    cut: bool
    """The input shows only part of the record's list."""
    clock: bytes
    """The time of the latest commit or abort up to this record, as printed."""

    @property
    def time(self) -> datetime | None:
        return parse_time(self.clock)


@dataclass
class Inventory:
    creates: int = 0
    truncates: int = 0
    removals: list[Removal] = field(default_factory=list)
    paths: dict[RelFile, str] = field(default_factory=dict)
    """Of the dropped files, as the dump spells them."""
    database_drops: list[tuple[Place, DatabaseDrop]] = field(default_factory=list)
    database_copies: list[tuple[Place, DatabaseCopy]] = field(default_factory=list)
    checkpoints: list[tuple[int, int]] = field(default_factory=list)
    """The LSNs of each one's redo point and record."""
    unknown_types: dict[str, int] = field(default_factory=dict)
    """The first line of each."""
    level_may_have_risen: bool = False
    """The server restarted with new settings before anything showed its wal_level."""
    _level_shown: bool = False

    def add(self, item: Record | Run, dump: Dump) -> None:
        if isinstance(item, Run):
            before = len(self.removals)
            for drop in item.drops() if item.events.size else ():
                self._add_drop(*drop)
            self.creates += len(item.events) - (len(self.removals) - before)
            return
        self._level_shown = self._level_shown or item.rmgr == "Standby"
        if item.event is not None:
            self._add_event(item, dump.clock_as_printed)

    def _add_drop(
        self,
        line: int,
        lsn: int,
        rels: tuple[RelFile, ...],
        paths: tuple[str, ...],
        clock: bytes,
        cut: bool = False,
    ) -> None:
        if len(rels) == 1:
            self.paths[rels[0]] = paths[0]
        else:
            self.paths.update(zip(rels, paths, strict=True))
            rels = tuple(dict.fromkeys(rels))
        # In half the time that Place() and Removal() take.
        place = tuple.__new__(Place, (line, lsn))
        self.removals.append(tuple.__new__(Removal, (place, "drop", rels, paths, cut, clock)))

    def _add_event(self, record: Record, clock: bytes) -> None:
        place = Place(record.line, record.lsn)
        match event := record.event:
            case Create():
                self.creates += 1
            case DropFiles(rels, _, paths, cut):
                self._add_drop(*place, rels, paths, clock, cut)
            case Truncate(rel):
                self.truncates += 1
                self.removals.append(Removal(place, "truncate", (rel,), (rel.path,), False, clock))
            case DatabaseDrop(database, _, cut):
                self.database_drops.append((place, event))
                subject = (f"database {database}",)
                self.removals.append(Removal(place, "database", (), subject, cut, clock))
            case DatabaseCopy():
                self.database_copies.append((place, event))
            case Checkpoint(redo):
                self.checkpoints.append((redo, record.lsn))
            case ParameterChange():
                self.level_may_have_risen |= not self._level_shown
            case Unknown():
                self.unknown_types.setdefault(f"{record.rmgr} {record.name}", record.line)

    def path_of(self, rel: RelFile) -> str:
        return self.paths.get(rel) or rel.path
