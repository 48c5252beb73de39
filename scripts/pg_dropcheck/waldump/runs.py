"""Records that were not decoded, since each has the template of an earlier one."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from pg_dropcheck.waldump.decode.fsm_vm import MapPages
from pg_dropcheck.waldump.decode.header import HEADER
from pg_dropcheck.waldump.decode.record import decode_line
from pg_dropcheck.waldump.lsn_ranges import files_of, fingerprint_without_numbers
from pg_dropcheck.waldump.normalize import Integers, Normalized
from pg_dropcheck.waldump.records import DropFiles, Record, RelFile
from pg_dropcheck.waldump.server_info import TIME_BYTES, TIMED

_BEFORE_NAME = b"desc: "


class Templates:
    """Each is kept as a record. Where a line has its nth parameter, that has the number n."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.number_of: dict[bytes | tuple[bytes, MapPages], int] = {}
        self.is_timed = bytearray()
        # Of an event: how many files it names, and what its fingerprint has apart from them.
        self.file_counts, self.fingerprints = array("q"), array("Q")

    def add(self, key: bytes | tuple[bytes, MapPages], record: Record) -> None:
        self.number_of[key] = len(self.records)
        self.records.append(record)
        self.is_timed.append(record.name in TIMED)
        self.file_counts.append(len(files_of(record.event)))
        self.fingerprints.append(fingerprint_without_numbers(record.event))


class Batch(NamedTuple):
    text: bytes
    first_line: int
    lines: Normalized
    template_numbers: Integers
    """For each line. Only those of a run count."""
    templates: Templates

    def line(self, index: int) -> bytes:
        start = int(self.lines.starts[index])
        return self.text[start : self.text.find(b"\n", start)]

    def header(self, index: int) -> re.Match[bytes] | None:
        return HEADER.match(self.line(index))

    def decoded(self, index: int) -> Record:
        return decode_line(self.first_line + index, self.line(index))


# Its line and LSN, its files and their paths, and its time as printed.
Drop = tuple[int, int, tuple[RelFile, ...], tuple[str, ...], bytes]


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
        text, _, lines, _, templates = self.batch
        timed = np.frombuffer(templates.is_timed, np.bool_).take(self._numbers).nonzero()[0]
        if not timed.size:
            return b""
        start, name = (
            lines.starts[self.first + timed[-1]],
            templates.records[self._numbers[timed[-1]]].name,
        )
        return _time_of(text, start, name)

    @cached_property
    def events(self) -> Integers:
        """The lines that create or drop files. A run has no other event."""
        file_counts = np.frombuffer(self.batch.templates.file_counts, np.int64)
        return file_counts.take(self._numbers).nonzero()[0] + self.first

    def fingerprints(self) -> NDArray[np.uint64]:
        """Of those events. Their file numbers are the first parameters of their lines."""
        _, _, lines, template_numbers, templates = self.batch
        numbers, firsts = template_numbers[self.events], lines.first_parameters[self.events]
        ends = firsts + np.frombuffer(templates.file_counts, np.int64)[numbers]
        squares = np.zeros(ends[-1] - firsts[0] + 1, np.uint64)
        np.cumsum(lines.parameters[firsts[0] : ends[-1]].view(np.uint64) ** 2, out=squares[1:])
        others = np.frombuffer(templates.fingerprints, np.uint64)[numbers]
        return np.asarray(others + squares[ends - firsts[0]] - squares[firsts - firsts[0]])

    def drops(self) -> Iterator[Drop]:
        text, first_line, lines, template_numbers, templates = self.batch
        is_timed = np.frombuffer(templates.is_timed, np.bool_)[template_numbers[self.events]]
        indexes, parameters = self.events[is_timed], lines.parameters.data
        columns = (lines.lsns, lines.starts, lines.first_parameters, template_numbers)
        forms = {}
        for line, lsn, start, first, number in zip(
            (indexes + first_line).tolist(),
            *(each[indexes].tolist() for each in columns),
            strict=True,
        ):
            if number not in forms:
                forms[number] = (
                    templates.records[number].name,
                    _directories(templates.records[number]),
                )
            name, directories = forms[number]
            rels, paths = [], []
            for at, (tablespace, database, prefix) in enumerate(directories, first):
                rels.append(tuple.__new__(RelFile, (tablespace, database, file := parameters[at])))
                paths.append(f"{prefix}/{file}")
            yield line, lsn, tuple(rels), tuple(paths), _time_of(text, start, name)

    @property
    def _numbers(self) -> Integers:
        return self.batch.template_numbers[self.first : self.end]


def _directories(drop: Record) -> list[tuple[int, int, str]]:
    event = cast(DropFiles, drop.event)
    pairs = zip(event.rels, event.paths, strict=True)
    return [(rel.tablespace, rel.database, path.rpartition("/")[0]) for rel, path in pairs]


def _time_of(text: bytes, start: int, name: str) -> bytes:
    start = text.find(_BEFORE_NAME, start) + len(_BEFORE_NAME) + len(name) + 1
    return text[start : start + TIME_BYTES].partition(b"\n")[0]
