"""Turns lines into records. Clean lines take the short way, and all else a longer one."""

import re
from collections.abc import Iterator

from pg_dropcheck.waldump.decode.block_refs import DETAILS_LINE
from pg_dropcheck.waldump.decode.header import (
    DESCRIPTION,
    EXAMPLE_BYTES,
    HEADER,
    NAME,
    RMGR,
    UnreadableError,
    unreadable,
)
from pg_dropcheck.waldump.decode.record import RecordType, decode, record_type
from pg_dropcheck.waldump.decode.user_text import skip_user_text
from pg_dropcheck.waldump.lines import Line, Lines
from pg_dropcheck.waldump.pastes.reassembly import (
    Item,
    PasteReader,
    collect,
    has_record_marks,
    is_too_long,
    may_hold_record,
    undecorated,
)
from pg_dropcheck.waldump.pastes.wrapped_lines import continues, is_other_output
from pg_dropcheck.waldump.redundancy import RedundancyFilter
from pg_dropcheck.waldump.runs import Run
from pg_dropcheck.waldump.server_info import ServerInfo
from pg_dropcheck.waldump.walinspect import TABLE_START, read_table

_ESCAPE = 0x1B
_PREAMBLE_LINES = 20

# The line number, the type, the header and the --bkp-details references of one record.
_Entry = tuple[int, RecordType, re.Match[bytes], list[bytes]]


class Scanner:
    """Reads one source. It sets `after_gap` on the records that it could read only in part."""

    def __init__(self, name: str, server: ServerInfo, redundancy: RedundancyFilter | None) -> None:
        self.preamble: list[bytes] = []
        self._filter = redundancy
        self._name = name
        self._server = server
        self._pastes = PasteReader(server)

    def scan(self, lines: Lines) -> Iterator[Item | Run]:
        """A record is held back until nothing more of it can follow."""
        held: _Entry | None = None
        for number, line in lines:
            header = HEADER.match(line)
            if header is None and is_too_long(line):
                yield from self._too_long(held, number, line)
                held = None
                continue
            if _ESCAPE in line or not line.isascii():
                line, header = _undecorated(line, header)  # noqa: PLW2901
            if header is None:
                if not _absorb(held, line):
                    yield from self._other_text(held, (number, line), lines)
                    held = None
                continue
            if held is not None:
                yield from self._finish(held)
            # Once lines are known to be cut at some width, each must be looked at.
            redundancy = self._filter if self._pastes.cut_width < 0 else None
            if redundancy and (run := redundancy.pass_over(number, lines)):
                held = None
                yield run
                continue
            kind = record_type(header[RMGR], header[NAME])
            held = number, kind, header, []
            if kind.user_text is not None:
                try:
                    skip_user_text(kind.user_text, header, lines)
                except UnreadableError as problem:
                    held = None
                    yield unreadable(number, line, str(problem))
        if held is not None:
            yield from self._finish(held)

    def _finish(self, entry: _Entry) -> tuple[Item, ...]:
        number, kind, header, details = entry
        if len(header.string) != self._pastes.cut_width or kind.user_text is not None:
            try:
                record = decode(number, kind, header, details)
            except UnreadableError:
                pass
            else:
                if kind not in self._server.exhausted:
                    self._server.observe_record(kind, record, header[DESCRIPTION])
                return (record,)
        return tuple(self._pastes.read(_lines_of(entry)))

    def _too_long(self, held: _Entry | None, number: int, line: bytes) -> Iterator[Item]:
        self._note_preamble(line)
        if held is not None:
            yield from self._finish(held)
        if has_record_marks(line):
            yield unreadable(number, line, "the line is too long for a pasted record")

    def _note_preamble(self, line: bytes) -> None:
        if len(self.preamble) < _PREAMBLE_LINES:
            self.preamble.append(line[:EXAMPLE_BYTES])

    def _other_text(self, held: _Entry | None, line: Line, lines: Lines) -> Iterator[Item]:
        text = line[1]
        self._note_preamble(text)
        is_table = TABLE_START.match(text) is not None
        paste: list[Line] = []
        if held is not None:
            if not is_table and _may_go_on(held, text):
                paste = _lines_of(held)
            else:
                yield from self._finish(held)
        if is_table:
            yield from read_table(self._name, line, lines, self._server)
        elif paste or may_hold_record(text):
            paste.append(line)
            collect(paste, lines, _ends_paste)
            yield from self._pastes.read(paste)


def _absorb(held: _Entry | None, line: bytes) -> bool:
    """Whether a line without a header is blank, or gives details of `held`."""
    if held is None:
        return not line.strip()
    return _add_details(held, line) or not (line.strip() or _is_interrupted(held))


def _is_interrupted(held: _Entry) -> bool:
    return held[1].user_text is None and b"pg_waldump: " in held[2].string


def _ends_paste(line: bytes) -> bool:
    return bool(HEADER.match(line) or TABLE_START.match(line))


def _may_go_on(held: _Entry, line: bytes) -> bool:
    _, kind, header, _ = held
    if kind.user_text is not None:
        # Text that opens on this line has been skipped. Otherwise it may open on the next.
        return kind.user_text.opening.match(header[DESCRIPTION]) is None
    if _is_interrupted(held):
        return True
    if DETAILS_LINE.match(line):
        return False  # it was offered to this record, and is not its own
    return not is_other_output(line.strip()) and continues(header.string, line)


def _lines_of(entry: _Entry) -> list[Line]:
    number, _, header, details = entry
    return [(number, header.string), *((number, b"blkref #" + ref) for ref in details)]


def _undecorated(
    line: bytes, header: re.Match[bytes] | None
) -> tuple[bytes, re.Match[bytes] | None]:
    """User text keeps its bytes, which are counted."""
    if header is not None and record_type(header[RMGR], header[NAME]).user_text is not None:
        return line, header
    line = undecorated(line)
    return line, HEADER.match(line)


def _add_details(entry: _Entry, line: bytes) -> bool:
    """Ids ascend within a record. A line that breaks this belongs to one whose header is lost."""
    _, kind, _, details = entry
    match = DETAILS_LINE.match(line)
    if match is None or kind.blocks is None:
        return False
    if details and int(match[2]) <= int(details[-1].partition(b":")[0]):
        return False
    details.append(match[1])
    return True
