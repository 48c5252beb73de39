"""Turns pg_waldump's text into records.

bytes    source.py reads a file or a pipe; segments.py and directory.py, a WAL directory
lines    lines.py numbers them, and scanner.py hands each to one of the next four
records  decode/ takes a record as pg_waldump prints it
         pastes/ takes one that was wrapped, quoted, cut or written to a server log
         walinspect.py takes pg_walinspect's rows
         redundancy.py takes runs of lines that differ from an earlier one only in their numbers

reader.py then follows the chain of `prev` pointers, to find gaps and repeats.
"""

from pg_dropcheck.waldump.reader import Dump, read_dump
from pg_dropcheck.waldump.records import (
    Access,
    BlockRef,
    Checkpoint,
    Create,
    DatabaseCopy,
    DatabaseCreate,
    DatabaseDrop,
    DropFiles,
    EndOfRecovery,
    Event,
    Fork,
    Gap,
    MapTouch,
    ParameterChange,
    Record,
    RelFile,
    TablespaceCreate,
    TablespaceDrop,
    Truncate,
    Unknown,
    UnreadableLine,
    VersionRange,
    format_lsn,
    parse_lsn,
)
from pg_dropcheck.waldump.redundancy import RedundancyFilter
from pg_dropcheck.waldump.segments import WalDirectory
from pg_dropcheck.waldump.source import InMemory, Source, kept_for_rereading

Sieve = RedundancyFilter  # a released name

__all__ = [
    "Access",
    "BlockRef",
    "Checkpoint",
    "Create",
    "DatabaseCopy",
    "DatabaseCreate",
    "DatabaseDrop",
    "DropFiles",
    "Dump",
    "EndOfRecovery",
    "Event",
    "Fork",
    "Gap",
    "InMemory",
    "MapTouch",
    "ParameterChange",
    "Record",
    "RedundancyFilter",
    "RelFile",
    "Sieve",
    "Source",
    "TablespaceCreate",
    "TablespaceDrop",
    "Truncate",
    "Unknown",
    "UnreadableLine",
    "VersionRange",
    "WalDirectory",
    "format_lsn",
    "kept_for_rereading",
    "parse_lsn",
    "read_dump",
]
