"""From the text of one record to a Record."""

import re
from dataclasses import dataclass
from functools import lru_cache

from pg_dropcheck.waldump.decode.block_refs import INLINE_MARK, read_refs
from pg_dropcheck.waldump.decode.events import EVENT_RULES, EventRule
from pg_dropcheck.waldump.decode.fsm_vm import FSM_VM_RULES, FsmVmRule, MapPages, Refs
from pg_dropcheck.waldump.decode.header import HEADER, NAME, RMGR, UnreadableError, display
from pg_dropcheck.waldump.decode.record_types import RECORD_TYPES, UNKNOWN_BLOCKS, Blocks
from pg_dropcheck.waldump.decode.user_text import USER_TEXTS, UserText
from pg_dropcheck.waldump.records import Record, Unknown


@dataclass(frozen=True, slots=True, eq=False)
class RecordType:
    """All the rules for one pair of resource manager and name, to be looked up once."""

    rmgr: str
    name: str
    blocks: Blocks | None
    fsm_vm: FsmVmRule | None = None
    event: EventRule | None = None
    user_text: UserText | None = None


@lru_cache(maxsize=1024)
def record_type(rmgr_text: bytes, name_text: bytes) -> RecordType:
    key = rmgr, name = display(rmgr_text), name_text.decode()
    known = RECORD_TYPES.get(rmgr, {})
    if name in known:
        rules = FSM_VM_RULES.get(key), EVENT_RULES.get(key), USER_TEXTS.get(key)
        return RecordType(rmgr, name, known[name], *rules)
    starts_known_name = any(other.startswith(name) for other in known)

    def unknown(description: bytes, length: int) -> Unknown:
        if starts_known_name and not description:
            raise UnreadableError("the record's name is cut short")
        return Unknown()

    return RecordType(rmgr, name, UNKNOWN_BLOCKS, event=unknown)


def decode_line(number: int, line: bytes) -> Record:
    """For a line that holds a whole record."""
    if (header := HEADER.match(line)) is None:
        raise UnreadableError("the header is cut short or altered")
    return decode(number, record_type(header[RMGR], header[NAME]), header, [])


def decode(number: int, kind: RecordType, header: re.Match[bytes], details: list[bytes]) -> Record:
    """`details` are the block references that --bkp-details put on lines of their own."""
    _, length_text, total_text, xid, lsn, prev, _, description = header.groups()
    length = int(length_text)
    description = description.rstrip()
    text = display(header.string)
    if kind.user_text is None and ("..." in text or text.rfind("rmgr: ")):
        raise UnreadableError("the line is shortened, or holds several records")

    refs: Refs = ()
    map_pages: MapPages = ()
    if kind.blocks is not None:
        description, *inline = description.split(INLINE_MARK)
        if inline and details:
            raise UnreadableError("block references are given in both forms")
        refs = read_refs(kind.blocks, description, inline or details, length_text != total_text)
        if kind.fsm_vm is not None:
            map_pages = kind.fsm_vm(description, refs, length)
    fields = (
        number,
        int(lsn.replace(b"/", b""), 16),  # the header pads the low half to eight digits
        int(prev.replace(b"/", b""), 16),
        int(xid),
        kind.rmgr,
        kind.name,
        text,
        refs,
        map_pages,
        None if kind.event is None else kind.event(description, length),
        False,
    )
    return tuple.__new__(Record, fields)  # in half the time that Record() takes
