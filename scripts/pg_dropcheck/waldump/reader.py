"""Reads a dump in one pass, and keeps account of what is missing from it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterator, Sequence
from datetime import datetime
from typing import cast

from pg_dropcheck.errors import InputError
from pg_dropcheck.waldump.decode.header import EXAMPLE_BYTES, display
from pg_dropcheck.waldump.lines import LONGEST_LINE, LineTooLongError
from pg_dropcheck.waldump.lsn_ranges import ABOVE_ALL_LSNS, LsnRanges
from pg_dropcheck.waldump.pastes.reassembly import Item
from pg_dropcheck.waldump.records import Gap, Record, UnreadableLine, VersionRange, format_lsn
from pg_dropcheck.waldump.redundancy import RedundancyFilter
from pg_dropcheck.waldump.runs import Run
from pg_dropcheck.waldump.scanner import Scanner
from pg_dropcheck.waldump.segments import WalDirectory
from pg_dropcheck.waldump.server_info import ServerInfo
from pg_dropcheck.waldump.source import Source, can_be_read_twice, read_lines, source_name
from pg_dropcheck.waldump.walinspect import TABLE_START

# A filtered dump has a gap at almost every record, so only the first few of each are kept.
EXAMPLES_KEPT = 20
_RECORDS_BETWEEN_REPORTS = 10_000

_STATS = re.compile(rb"WAL statistics between|^Type +N +\(%\) +Record size", re.MULTILINE)
_WALDUMP_ERROR = re.compile(rb"^\S*pg_waldump\S*: (?:error|fatal): .*", re.MULTILINE)
_QUOTED_BYTES = 200


def read_dump(source: Source | Sequence[Source]) -> "Dump":
    """A source is a path, "-" for standard input, InMemory or WalDirectory. Iteration opens it."""
    if isinstance(source, str) or not isinstance(source, Sequence):
        return Dump([source])
    return Dump(source)


class Dump:
    """Yields records once. Its attributes describe the part read so far.

    Iteration raises InputError if a source cannot be read or holds no records. The lines of
    several sources are numbered through; `where` turns such a number into words.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        if not sources:
            raise InputError("No dump is named. Name a file, or - for standard input.")
        self.name = source_name(sources[0])
        if len(sources) > 1:
            self.name += f" and {len(sources) - 1} more"
        self.record_count = 0
        self.repeat_count = 0
        self.gap_count = 0
        self.gaps: list[Gap] = []
        self.first_step_back: Gap | None = None
        self.unreadable_count = 0
        self.unreadable: list[UnreadableLine] = []
        # Records that were read only in part: cut, or from a server log.
        self.damaged_count = 0
        self.damaged_lines: list[int] = []
        self._sources = sources
        self._starts: list[tuple[int, str]] = []
        self._stream: Generator[Record | Run, None, None] | None = None
        self._server = ServerInfo()
        self._ranges_read = LsnRanges()
        self._first_lsn = self._chain_start = self._last_lsn = self._last_line_without_lsn = 0
        # While a record follows `_expected_prev` and is below `_ceiling`, it needs no thought.
        self._expected_prev = -1
        self._ceiling = 0
        self._gap_pending = False

    @property
    def start(self) -> int:
        """The first record's LSN."""
        return self._first_lsn

    @property
    def versions(self) -> VersionRange:
        return self._server.versions

    @property
    def wal_level_minimal(self) -> bool:
        return self._server.wal_level_minimal

    @property
    def has_standby_records(self) -> bool:
        """Most dumps do not state the level, but minimal never writes a Standby record."""
        return self._server.has_standby_records

    @property
    def clock(self) -> datetime | None:
        """The time of the last commit or abort. It is parsed when asked for."""
        return self._server.last_time

    @property
    def clock_as_printed(self) -> bytes:
        return self._server.last_timed

    @property
    def time_span(self) -> tuple[datetime, datetime] | None:
        first, last = self._server.first_time, self.clock
        return (min(first, last), max(first, last)) if first and last else None

    @property
    def complete(self) -> bool:
        """No gap, no unreadable line, no record read only in part, and none of another release."""
        return not (
            self.gap_count or self.unreadable_count or self.damaged_count or self.mixed_releases
        )

    @property
    def mixed_releases(self) -> tuple[int, int] | None:
        """Some text is of the first major version or earlier, and some of the second or later."""
        is_joined = self.gap_count or self.repeat_count
        return self._server.contradiction if is_joined else None

    @property
    def end(self) -> int:
        """The last record's LSN."""
        return self._last_lsn

    def where(self, line: int) -> str:
        """`line 7`, or with several sources `line 7 of b.txt`."""
        number, name = self._locate(line)
        return f"line {number} of {name}" if len(self._sources) > 1 else f"line {number}"

    def close(self) -> None:
        """Stop early: close the source, end pg_waldump and remove its temporary files."""
        if self._stream is not None:
            self._stream.close()
        self._ranges_read = LsnRanges()

    @property
    def can_be_read_again(self) -> bool:
        sources = self._sources
        return all(isinstance(each, WalDirectory) or can_be_read_twice(each) for each in sources)

    def again(self) -> "Dump":
        """The same dump, unread. A pipe must have gone through `kept_for_rereading`."""
        return Dump(self._sources)

    def covered(self) -> str:
        """A sentence for an error that stops the reading."""
        if not self.record_count:
            return "No record was read before it."
        first, last = format_lsn(self._first_lsn), format_lsn(self._last_lsn)
        return f"The records from {first} to {last} were read before it."

    def __iter__(self) -> Iterator[Record]:
        return self.through(None)

    def through(
        self, sieve: RedundancyFilter | None, on_progress: Callable[[], object] = lambda: None
    ) -> Iterator[Record]:
        """The records that a filter lets through. The attributes count the others too."""
        items = self._start(sieve, on_progress)
        return sieve.news_in(items) if sieve else cast(Iterator[Record], items)

    def in_runs(self, on_progress: Callable[[], object] = lambda: None) -> Iterator[Record | Run]:
        """Every record, and most of them without being decoded."""
        return self._start(RedundancyFilter(), on_progress)

    def _start(
        self, sieve: RedundancyFilter | None, on_progress: Callable[[], object]
    ) -> Iterator[Record | Run]:
        if self._stream is not None:
            raise RuntimeError("a dump can be read only once")
        self._stream = self._records(sieve, on_progress)
        return self._stream

    def _records(
        self, redundancy: RedundancyFilter | None, on_progress: Callable[[], object]
    ) -> Generator[Record | Run, None, None]:
        next_line = 1
        for source in _in_wal_order(self._sources):
            name = source_name(source)
            self._starts.append((next_line, name))
            scanner = Scanner(name, self._server, redundancy)
            seen_before = self.record_count + self.repeat_count
            unreadable_before = self.unreadable_count
            with read_lines(source, next_line) as lines:
                try:
                    yield from self._counted(scanner.scan(lines), redundancy, on_progress)
                except LineTooLongError:
                    raise self._too_long(lines.next_free_number) from None
                next_line = lines.next_free_number
            if self.record_count + self.repeat_count == seen_before:
                own = [line for line in self.unreadable if line.source == name]
                count = self.unreadable_count - unreadable_before
                raise _why_no_records(name, scanner.preamble, own, count)

    def _counted(
        self,
        items: Iterator[Item | Run],
        redundancy: RedundancyFilter | None,
        on_progress: Callable[[], object],
    ) -> Iterator[Record | Run]:
        next_report = 0
        for item in items:
            if isinstance(item, Run):
                self._count_run(item)
                yield item
            elif record := self._count(item, redundancy):
                yield record
            if self.record_count >= next_report:
                next_report = self.record_count + _RECORDS_BETWEEN_REPORTS
                on_progress()

    def _count_run(self, run: Run) -> None:
        self.record_count += len(run)
        self._expected_prev = self._last_lsn = run.last_lsn
        if run.events.size:
            lsns = run.batch.lines.lsns[run.events]
            self._ranges_read.add_latest_events(lsns.tobytes(), run.fingerprints().tobytes())
        if time := run.last_time:
            self._server.observe_time(time)

    def _count(self, item: Item, redundancy: RedundancyFilter | None) -> Record | None:
        record, follows = None, False
        if isinstance(item, Record):
            follows = self._expected_prev == item.prev < item.lsn < self._ceiling
            follows = follows and not item.after_gap
            if follows:
                record = item
                self._expected_prev = self._last_lsn = item.lsn
            else:
                record = self._check_chain(item)
        else:
            self._note_unreadable(item)

        if redundancy and record and follows and self._ceiling == ABOVE_ALL_LSNS:
            redundancy.learn(record)
        elif redundancy:
            redundancy.forget()
        if record is not None:
            if record.event is not None:
                self._ranges_read.add_event(record.lsn, record.event)
            self.record_count += 1
        return record

    def _check_chain(self, record: Record) -> Record | None:
        """Account for a record that does not simply follow the last. None if it is a repeat."""
        damaged = record.after_gap
        # What follows may be another release's text.
        self._server.exhausted.clear()
        if self._last_lsn:
            self._ranges_read.add_range(self._chain_start, self._last_lsn)
        if record.lsn and self._ranges_read.covers(record.lsn):
            self.repeat_count += 1
            if self._ranges_read.contradicts(record):
                reason = "another record was read at this LSN, perhaps of another timeline"
                self._note_unreadable(
                    UnreadableLine(record.line, record.text[:EXAMPLE_BYTES], reason)
                )
            return None

        follows = record.prev == self._last_lsn and 0 < record.prev < record.lsn
        if self.record_count and not follows and record.prev and self._last_lsn:
            self.gap_count += 1
            if len(self.gaps) < EXAMPLES_KEPT:
                self.gaps.append(Gap(record.line, record.lsn, record.prev, self._last_lsn))
        if 0 < record.lsn < self._last_lsn and not self.first_step_back:
            self.first_step_back = Gap(record.line, record.lsn, record.prev, self._last_lsn)
        if not record.lsn:
            # Several records of one line could otherwise not be told apart.
            self._last_line_without_lsn = max(record.line, self._last_line_without_lsn + 1)
            record = record._replace(line=self._last_line_without_lsn)
        after_gap = damaged or self._gap_pending or (self.record_count > 0 and not follows)
        if damaged or (self.record_count and not (record.prev and record.lsn)):
            self.damaged_count += 1
            if len(self.damaged_lines) < EXAMPLES_KEPT:
                self.damaged_lines.append(record.line)
        if not follows:
            self._chain_start = record.lsn
        self._first_lsn = self._first_lsn or record.lsn
        self._last_lsn = record.lsn
        self._gap_pending = damaged
        self._expected_prev = record.lsn if record.lsn and not damaged else -1
        self._ceiling = self._ranges_read.next_start(record.lsn)
        return record._replace(after_gap=after_gap)

    def _locate(self, line: int) -> tuple[int, str]:
        index = bisect_right(self._starts, line, key=lambda start: start[0])
        first, name = self._starts[index - 1] if index else (1, self.name)
        return line - first + 1, name

    def _note_unreadable(self, line: UnreadableLine) -> None:
        self._gap_pending, self._expected_prev = True, -1
        self.unreadable_count += 1
        if len(self.unreadable) < EXAMPLES_KEPT:
            number, name = self._locate(line.line)
            self.unreadable.append(line._replace(line=number, source=name))

    def _too_long(self, line: int) -> InputError:
        number, name = self._locate(line)
        return InputError(
            f"Line {number} of {name} is longer than the limit of {LONGEST_LINE >> 20} MB. "
            f"{self.covered()} Check that the file has kept its line ends, or dump the ranges "
            "before and after that record apart."
        )


def _in_wal_order(sources: Sequence[Source]) -> Sequence[Source]:
    """A shell lists `wal10` before `wal2`. Pipes cannot be looked into, and stay as given."""
    if len(sources) == 1 or not all(map(can_be_read_twice, sources)):
        return sources
    return sorted(sources, key=_first_lsn)


def _first_lsn(source: Source) -> int:
    dump = Dump([source])
    try:
        return next(iter(dump)).lsn
    finally:
        dump.close()


def _why_no_records(
    name: str, first_lines: list[bytes], unreadable: list[UnreadableLine], unreadable_count: int
) -> InputError:
    """`first_lines` are the first ones that are not blank."""
    start = b"\n".join(first_lines)
    if _STATS.search(start):
        return InputError(
            f"{name} is the output of pg_waldump --stats, which holds no records. "
            "Run pg_waldump again without --stats."
        )
    if unreadable:
        return InputError(
            f"{name} holds no readable record. Lines that look like one: {unreadable_count}; "
            f"the first is line {unreadable[0].line}, where {unreadable[0].reason}: "
            f"{unreadable[0].text}\n"
            "Give the output of pg_waldump 12 or later as it was printed, without wrapping or cuts."
        )
    if any(map(TABLE_START.match, first_lines)):
        return InputError(
            f"{name} has pg_walinspect's column names, but no rows. Check the range of LSNs."
        )
    if error := _WALDUMP_ERROR.search(start):
        return InputError(
            f"{name} holds no records, only a failure: {display(error[0][:_QUOTED_BYTES])}. "
            "Correct the pg_waldump command and run it again."
        )
    if not first_lines:
        return InputError(
            f"{name} is empty. Check that pg_waldump ran, and that its range holds records."
        )
    return InputError(
        f"{name} holds no WAL records: no line starts with `rmgr:`. "
        "Print them with: pg_waldump -p WAL_DIRECTORY -s START_LSN -e END_LSN\n"
        "If it is a server's log, it shows no start, no replay and no failure. Give more of it, "
        "in UTF-8."
    )
