"""Records that were not decoded, since each has the template of an earlier one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pg_dropcheck.waldump.decode.header import HEADER
from pg_dropcheck.waldump.decode.record import decode_line
from pg_dropcheck.waldump.normalize import Integers, Normalized
from pg_dropcheck.waldump.records import Create, DropFiles, Record, RelFile
from pg_dropcheck.waldump.server_info import TIME_BYTES, TIMED

_BEFORE_NAME = b"desc: "


class Templates:
    """Each is kept as a record. Where a line has its nth parameter, that has the number n."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.number_of: dict[bytes, int] = {}
        self.has_event = bytearray()
        self.is_timed = bytearray()

    def add(self, template: bytes, record: Record) -> None:
        self.number_of[template] = len(self.records)
        self.records.append(record)
        self.has_event.append(record.event is not None)
        self.is_timed.append(record.name in TIMED)


class Batch(NamedTuple):
    text: bytes
    first_line: int
    lines: Normalized
    template_numbers: Integers
    """For each line. Only those of a run count."""
    templates: Templates

    def line(self, index: int) -> bytes:
        return self.text[self.lines.starts[index] : self.lines.starts[index + 1] - 1]

    def has_header(self, index: int) -> bool:
        return HEADER.match(self.text, int(self.lines.starts[index])) is not None

    def decoded(self, index: int) -> Record:
        return decode_line(self.first_line + index, self.line(index))


class Occurrence(NamedTuple):
    line: int
    lsn: int
    event: Create | DropFiles
    clock: bytes
    """For a drop, its time as printed."""


@dataclass
class Run:
    """The lines of a batch from `first` up to `end`. Each record follows the one before."""

    batch: Batch
    first: int
    end: int

    def __len__(self) -> int:
        return self.end - self.first

    @property
    def last_lsn(self) -> int:
        return int(self.batch.lines.lsns[self.end - 1])

    @property
    def last_time(self) -> bytes:
        """As its last commit or abort has it, if there is one."""
        timed = self._lines_where(self.batch.templates.is_timed)
        if not timed.size:
            return b""
        record = self.batch.templates.records[self.batch.template_numbers[timed[-1]]]
        return _time_of(self.batch.text, self.batch.lines.starts[timed[-1]], record)

    @cached_property
    def events(self) -> list[Occurrence]:
        return list(self._events())

    def _events(self) -> Iterator[Occurrence]:
        text, first_line, lines, template_numbers, templates = self.batch
        if not (indexes := self._lines_where(templates.has_event)).size:
            return
        parameters = lines.parameters.data
        columns = (lines.lsns, lines.starts, lines.first_parameters, template_numbers)
        for index, lsn, start, first, number in zip(
            indexes.tolist(), *(column[indexes].tolist() for column in columns), strict=True
        ):
            record = templates.records[number]
            if isinstance(event := record.event, Create):
                created = Create(relation_in(event.rel, parameters, first), event.fork)
                yield Occurrence(first_line + index, lsn, created, b"")
            elif isinstance(event, DropFiles):
                rels = tuple([relation_in(rel, parameters, first) for rel in event.rels])
                paths = tuple(map(_path, event.paths, rels))
                dropped = DropFiles(rels, event.committed, paths)
                yield Occurrence(first_line + index, lsn, dropped, _time_of(text, start, record))

    def _lines_where(self, of_templates: bytearray) -> Integers:
        numbers = self.batch.template_numbers[self.first : self.end]
        return np.frombuffer(of_templates, np.bool_)[numbers].nonzero()[0] + self.first


def relation_in(template: RelFile, parameters: Sequence[int], first: int) -> RelFile:
    tablespace, database, position = template
    return tuple.__new__(RelFile, (tablespace, database, parameters[first + position - 1]))


def _path(template: str, rel: RelFile) -> str:
    return f"{template.rpartition('/')[0]}/{rel.number}"


def _time_of(text: bytes, start: int, record: Record) -> bytes:
    start = text.find(_BEFORE_NAME, start) + len(_BEFORE_NAME) + len(record.name) + 1
    return text[start : start + TIME_BYTES].partition(b"\n")[0]
