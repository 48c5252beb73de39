"""Finds the lines that need no decoding.

Nearly every line of a dump differs from an earlier one only in its numbers. So once a line has been
decoded cleanly, later ones with the same template (normalize.py) are handed on in runs (runs.py).
A property test holds the result to that of decoding every line.
"""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import count, repeat
from operator import gt

import numpy as np

from pg_dropcheck.waldump.decode.fsm_vm import FSM_VM_RULES, depends_on_counts
from pg_dropcheck.waldump.decode.header import DESCRIPTION, LENGTH, UnreadableError
from pg_dropcheck.waldump.decode.record import decode_line
from pg_dropcheck.waldump.decode.user_text import USER_TEXTS
from pg_dropcheck.waldump.lines import Lines
from pg_dropcheck.waldump.lsn_ranges import files_of
from pg_dropcheck.waldump.normalize import normalize
from pg_dropcheck.waldump.records import Create, DropFiles, Record, RelFile, format_lsn
from pg_dropcheck.waldump.runs import Batch, Run, Templates

_MOST_TEMPLATES = 30_000
_LONGEST_TEMPLATE = 2_000
_MOST_HIGHEST_BLOCKS = 100_000
_NUMBER = re.compile(rb"\d+")


class RedundancyFilter:
    """With `keep`, it lets through every reference to those relations, and few others."""

    def __init__(self, keep: Container[RelFile] | None = None) -> None:
        self._keep = keep
        self._templates = Templates()
        # Those whose lines may still differ in the map pages that their redo opens.
        self._varying: dict[bytes, Record] = {}
        self._batch: Batch | None = None
        # The line after the last record, if that simply followed the one before.
        self._next_line = self._last_lsn = 0
        self._stops: Iterator[int] = iter(())
        self._stop = -1

    def forget(self) -> None:
        """For a break in the chain, after which no run can start."""
        self._next_line = 0

    def learn(self, record: Record) -> None:
        """Takes each record that was decoded, and that simply follows the one before."""
        self._next_line, self._last_lsn = record.line + 1, record.lsn
        if (batch := self._batch) is None or not _can_stand_for_others(record):
            return
        index, templates = record.line - batch.first_line, batch.lines.templates
        if (
            0 <= index < len(templates)
            and batch.lines.follows[index]
            and templates[index] not in self._templates.number_of
            and templates[index] not in self._varying
            and len(templates[index]) <= _LONGEST_TEMPLATE
            and len(self._templates.records) + len(self._varying) < _MOST_TEMPLATES
            # It must have been read from that one line.
            and record.text.encode() == batch.line(index).strip()
        ):
            # One that only the reader of pastes could mend stands for no other.
            with suppress(UnreadableError):
                self._add(templates[index], _with_positions(batch, index))

    def _add(self, template: bytes, record: Record) -> None:
        if depends_on_counts(record):
            self._varying[template] = record
        elif all(rel.number == at for at, rel in enumerate(files_of(record.event), 1)):
            self._templates.add(template, record)

    def pass_over(self, number: int, lines: Lines) -> Run | None:
        """Takes the line just read, and consumes the known ones after it; or does nothing."""
        if number != self._next_line or not lines.is_in_step(number):
            return None
        batch = self._batch
        if batch is None or batch.first_line != lines.first_number_of_batch:
            batch = self._take_batch(lines)
        first = number - batch.first_line
        end = self._next_stop(batch, first)
        # A line counts only if the next shows that no more of its record follows. No `prev`
        # vouches for the last one's LSN.
        if end > first and not (batch.header(end) and batch.header(end - 1)):
            end -= 1
        if end == first:
            return None
        lines.skip_to(end, int(batch.lines.starts[end]))
        self._next_line = 0
        return Run(batch, first, end)

    def news_in(self, items: Iterable[Record | Run]) -> Iterator[Record]:
        """Of a run, this decodes only the events, and the references that are kept or that
        reach a higher block since the last event."""
        highest: dict[tuple[object, ...], list[int]] = {}
        for item in items:
            if isinstance(item, Run):
                yield from map(item.batch.decoded, self._new_lines(item, highest))
                continue
            if item.event or item.after_gap or len(highest) > _MOST_HIGHEST_BLOCKS:
                highest.clear()
            yield item

    def _new_lines(self, run: Run, highest: dict[tuple[object, ...], list[int]]) -> Iterator[int]:
        lines, own = run.batch.lines, slice(run.first, run.end)
        numbers, firsts = run.batch.template_numbers[own], lines.first_parameters[own]
        parameters = lines.parameters.data
        for index, number, first in zip(count(run.first), numbers.tolist(), firsts.tolist()):
            template = self._templates.records[number]
            if template.event:
                highest.clear()
                yield index
            elif refs := template.refs:
                rels = [RelFile(a, b, parameters[first + n - 1]) for _, (a, b, n), *_ in refs]
                blocks = [parameters[first + ref.block - 1] for ref in refs]
                if self._keep is not None:
                    yield from [index] * any(rel in self._keep for rel in rels)
                elif any(map(gt, blocks, known := highest.get((number, *rels), repeat(-1)))):
                    highest[number, *rels] = list(map(max, blocks, known))
                    yield index

    def _take_batch(self, lines: Lines) -> Batch:
        normalized = normalize(lines.batch, len(format_lsn(self._last_lsn)))
        known = map(self._templates.number_of.get, normalized.templates, repeat(-1))
        numbers = np.fromiter(known, np.int64, len(normalized.templates))
        self._stops = iter(np.flatnonzero((numbers < 0) | ~normalized.follows).tolist())
        self._stop = -1
        first_line = lines.first_number_of_batch
        self._batch = Batch(lines.batch, first_line, normalized, numbers, self._templates)
        return self._batch

    def _next_stop(self, batch: Batch, first: int) -> int:
        """The first line from here on that must be decoded. More is known than at the start."""
        while True:
            if (index := self._stop) >= first:
                number = self._number_of(batch, index) if batch.lines.follows[index] else None
                if number is None:
                    return index
                batch.template_numbers[index] = number
            self._stop = next(self._stops)

    def _number_of(self, batch: Batch, index: int) -> int | None:
        template, known = batch.lines.templates[index], self._templates
        if not (record := self._varying.get(template)) or not (header := batch.header(index)):
            return known.number_of.get(template)
        rule = FSM_VM_RULES[record.rmgr, record.name]
        try:
            key = template, rule(header[DESCRIPTION], record.refs, int(header[LENGTH]))
        except UnreadableError:
            return None
        if key not in known.number_of:
            known.add(key, record._replace(touches=key[1]))
        return known.number_of[key]


def _can_stand_for_others(record: Record) -> bool:
    return (
        (record.event is None or isinstance(record.event, Create | DropFiles))
        and len(record.refs) == record.text.count("#")
        and (record.rmgr, record.name) not in USER_TEXTS
    )


def _with_positions(batch: Batch, index: int) -> Record:
    """Decodes the line with 1, 2, ... for its parameters, which shows where each one goes."""
    lines = batch.lines
    offsets = lines.offsets[lines.first_parameters[index] : lines.first_parameters[index + 1]]
    positions = dict(zip((offsets - lines.starts[index]).tolist(), count(1)))

    def numbered(match: re.Match[bytes]) -> bytes:
        return b"%d" % positions[match.start()] if match.start() in positions else match[0]

    return decode_line(0, _NUMBER.sub(numbered, batch.line(index)))
