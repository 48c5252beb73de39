"""Records as the entries of specs/trace/Entries.tla. This is a change of notation, and no more."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from pg_dropcheck.waldump import (
    Access,
    Checkpoint,
    Create,
    DatabaseCopy,
    DatabaseDrop,
    DropFiles,
    Record,
    RelFile,
    TablespaceDrop,
    Truncate,
    Unknown,
    format_lsn,
)


class Seen(NamedTuple):
    """One fork, as a real standby showed it. The size is -1 if it has no file."""

    size: int
    clean: frozenset[int]
    dirty: frozenset[int]


class Entry(NamedTuple):
    kind: str
    fork: str = ""
    block: int = 0
    how: str = ""
    forks: frozenset[str] = frozenset()
    seen: tuple[tuple[str, Seen], ...] = ()


class Place(NamedTuple):
    """Where in the input an entry comes from."""

    line: int
    lsn: int


def position(place: Place) -> str:
    """A paste may have lost its LSNs."""
    return format_lsn(place.lsn) if place.lsn else f"line {place.line}"


class Placed(NamedTuple):
    place: Place
    entry: Entry


History = tuple[Entry, ...]

GAP = Entry("gap")
ON_BLOCKS = frozenset({"reference", "skipped", "free-space", "vm-clear"})
"""The kinds of entry that act on a relation's blocks, and not on its files."""
_GLOBAL_ENTRIES: dict[type, Entry] = {
    Checkpoint: Entry("checkpoint"),
    TablespaceDrop: Entry("tablespace-drop"),
    DatabaseDrop: Entry("database-drop", how="elsewhere"),
    DatabaseCopy: Entry("database-copy", how="elsewhere"),
    Unknown: GAP,
}
DatabaseEvent = DatabaseDrop | DatabaseCopy
_entry_of = itemgetter(1)
# Thousands of relations have the same few entries.
_shared = lru_cache(maxsize=1024)(Entry)


def entries_of(history: Iterable[Placed]) -> History:
    return tuple(map(_entry_of, history))


def relation_entries(record: Record) -> Iterator[tuple[RelFile, Entry]]:
    """What a record says of particular relations."""
    match event := record.event:
        case Create():
            yield event.rel, _shared("create", event.fork)
        case DropFiles():
            for rel in dict.fromkeys(event.rels):
                yield rel, _shared("drop", "", 0, "commit" if event.committed else "abort")
        case Truncate():
            yield event.rel, Entry("truncate", block=event.blocks, forks=event.forks)
        case Unknown():
            return
    for ref in record.refs:
        if ref.access is not Access.SKIPPED:
            yield ref.rel, _shared("reference", ref.fork, ref.block, ref.access.value)
        elif ref.fork == "main":
            yield ref.rel, Entry("skipped")
    for touch in record.touches:
        if touch.fork == "vm":
            yield touch.rel, Entry("vm-clear", block=touch.heap_block)
        else:
            how = "certain" if touch.certain else "maybe"
            yield touch.rel, Entry("free-space", block=touch.heap_block, how=how)


def global_entry(record: Record) -> Entry | None:
    """What a record says to every relation, except those of the database that it names."""
    return _GLOBAL_ENTRIES.get(type(record.event))


def database_of(event: DatabaseEvent) -> int:
    return event.database if isinstance(event, DatabaseDrop) else event.target_database


def database_entry(event: DatabaseEvent, rel: RelFile) -> Entry:
    """What a database's record says to one of its own relations."""
    if isinstance(event, DatabaseDrop):
        listed = rel.tablespace in event.tablespaces
        return Entry("database-drop", how="here" if listed else "same-database")
    replaced = rel.tablespace == event.target_tablespace
    return Entry("database-copy", how="here" if replaced else "elsewhere")


def source_entry(drop: DatabaseDrop, copy: DatabaseCopy) -> Entry | None:
    """What a database drop says of the directory that a copy reads."""
    listed = drop.database == copy.source_database and copy.source_tablespace in drop.tablespaces
    return Entry("database-drop", how="source") if listed else None
