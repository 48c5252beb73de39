"""What the records show in passing: the server's version, its wal_level, and the time."""

import re
from datetime import datetime
from functools import lru_cache

from pg_dropcheck.waldump.decode.record import RecordType, record_type
from pg_dropcheck.waldump.records import Checkpoint, ParameterChange, Record, VersionRange

OLDEST, NEWEST = 12, 19

_Clue = tuple[str, re.Pattern[bytes], int, int]

_TIME = re.compile(
    rb"(?:\d+: )?(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{1,6})?) ?"
    rb"([+-]\d\d(?::?\d\d)?|[A-Za-z]{1,6})(?![\w.])"
)
_SUMMER_TIME = re.compile(rb"[A-Z]+DT|[CEMW]EST|BST")
TIME_BYTES = 64
_STATING_LEVEL = (Checkpoint, ParameterChange)
TIMED = frozenset({"COMMIT", "ABORT", "COMMIT_PREPARED", "ABORT_PREPARED"})
# Only some records of these types show a clue.
_VARYING = ("INPLACE", "PRUNE_", "MULTI_INSERT")


def _clue(rmgr: str, pattern: bytes, oldest: int = OLDEST, newest: int = NEWEST) -> _Clue:
    return rmgr, re.compile(pattern), oldest, newest


# Matched at the start of `NAME description`, so that none of them can reach into user text.
_CLUES = (
    _clue("Heap", rb"(?:INSERT|DELETE|UPDATE|HOT_UPDATE|LOCK|INPLACE)\S* off \d", newest=15),
    _clue("Heap", rb"\S+ (?:off|xmax|old_xmax): ", oldest=16),
    _clue("Heap", rb"INPLACE .*; inval msgs:", oldest=18),
    _clue("Heap2", rb"CLEAN", newest=13),
    _clue("Heap2", rb"(?:PRUNE|VACUUM) ", 14, 16),
    _clue("Heap2", rb"FREEZE_PAGE ", newest=16),
    _clue("Heap2", rb"PRUNE_", oldest=17),
    _clue("Heap2", rb"VISIBLE ", newest=18),
    _clue("Heap2", rb"[^[]*, vm_flags: ", oldest=19),
    _clue("Gist", rb"ASSIGN_LSN", newest=18),
    _clue("Btree", rb"INSERT_LEAF off \d", newest=15),
    _clue("Btree", rb"INSERT_LEAF off: ", oldest=16),
    _clue("Btree", rb"VACUUM lastBlockVacuumed", newest=12),
    _clue("Btree", rb"VACUUM ndeleted|DEDUP|INSERT_POST", oldest=13),
    _clue("Btree", rb".*isCatalogRel", oldest=17),
    _clue("Transaction", rb"PREPARE $", newest=12),
    _clue("Transaction", rb"PREPARE gid ", oldest=13),
    _clue("Transaction", rb"INVALIDATION ", oldest=14),
    _clue("Transaction", rb"(?:COMMIT|ABORT).*; dropped stats:", oldest=15),
    _clue("Database", rb"DROP dir \S+ \d", oldest=13),
    _clue("Database", rb"CREATE ", newest=14),
    _clue("Database", rb"CREATE_", oldest=15),
    _clue("LogicalMessage", rb"MESSAGE \w+ message size", newest=13),
    _clue("LogicalMessage", rb"MESSAGE \S+, prefix", oldest=14),
    _clue("XLOG", rb"CHECKPOINT_.*; fpw \w+; xid ", newest=16),
    _clue("XLOG", rb"CHECKPOINT_.*wal_level", oldest=17),
    _clue("XLOG", rb"CHECKPOINT_.*; wal_level \w+; xid ", newest=18),
    _clue("XLOG", rb"CHECKPOINT_.*; (?:logical decoding|checksums) ", oldest=19),
    _clue("XLOG", rb"ASSIGN_LSN|LOGICAL_DECODING_STATUS_CHANGE", oldest=19),
    _clue("XLOG2", rb"CHECKSUMS", oldest=19),
)
_TABLESPACE_VERSION = re.compile(rb"pg_tblspc/\d+/PG_(\d\d)_")


@lru_cache(maxsize=256)
def _narrowing_clues(rmgr: str, oldest: int, newest: int) -> list[_Clue]:
    return [clue for clue in _CLUES if clue[0] == rmgr and (clue[2] > oldest or clue[3] < newest)]


def parse_time(description: bytes) -> datetime | None:
    """A zone's abbreviation is ambiguous, and is taken for UTC, or an hour ahead in summer."""
    match = _TIME.match(description)
    if match is None:
        return None
    try:
        return datetime.fromisoformat((match[1] + _offset(match[2])).decode())
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _offset(zone: bytes) -> bytes:
    if not zone.isalpha():
        return zone
    return b"+01" if _SUMMER_TIME.fullmatch(zone) else b"+00"


class ServerInfo:
    def __init__(self) -> None:
        self._oldest, self._newest = OLDEST, NEWEST
        self._named_in_path: int | None = None
        self.wal_level_minimal = False
        self.has_standby_records = False
        self.first_time: datetime | None = None
        self.last_timed = b""
        # The types of which a further record can show nothing new.
        self.exhausted: set[RecordType] = set()
        self._plain_commit_seen = False

    @property
    def last_time(self) -> datetime | None:
        return parse_time(self.last_timed) or self.first_time

    def observe_time(self, description: bytes) -> None:
        self.last_timed = description[:TIME_BYTES]

    def observe_record(self, kind: RecordType, record: Record, description: bytes) -> None:
        """One record of a type shows its style. Only events and a few types vary."""
        if kind.name in TIMED:
            self.observe_time(description)
            self.first_time = self.first_time or parse_time(description)
            if record.event is None and self._plain_commit_seen:
                return
            self._plain_commit_seen |= record.event is None
        elif record.event is None and not kind.name.startswith(_VARYING):
            self.exhausted.add(kind)
        self._observe_version(kind.rmgr, kind.name, description.rstrip())
        self.has_standby_records |= kind.rmgr == "Standby"
        if isinstance(record.event, _STATING_LEVEL):
            self.wal_level_minimal |= record.event.wal_level == "minimal"

    def observe_pasted(self, record: Record, description: bytes) -> None:
        """A description that is missing, or a time that is cut, shows nothing."""
        if description and (record.name not in TIMED or parse_time(description)):
            kind = record_type(record.rmgr.encode(), record.name.encode())
            self.observe_record(kind, record, description)

    def observe_old_wording(self) -> None:
        """Before 9.5. The oldest known version is the nearest, and has no size cache either."""
        self._newest = OLDEST

    def _observe_version(self, rmgr: str, name: str, description: bytes) -> None:
        for _, pattern, oldest, newest in _narrowing_clues(rmgr, self._oldest, self._newest):
            if pattern.match(name.encode() + b" " + description):
                self._oldest, self._newest = max(self._oldest, oldest), min(self._newest, newest)
        lists_paths = rmgr == "Storage" or name.startswith(("COMMIT", "ABORT"))
        if lists_paths and (path := _TABLESPACE_VERSION.search(description)):
            self._named_in_path = int(path[1])

    @property
    def contradiction(self) -> tuple[int, int] | None:
        """The newest version that some text can be of, if other text needs a later one."""
        return (self._newest, self._oldest) if self._oldest > self._newest else None

    @property
    def versions(self) -> VersionRange:
        if self._named_in_path is not None:
            return VersionRange(self._named_in_path, self._named_in_path)
        if self.contradiction:
            return VersionRange(OLDEST, NEWEST)  # clues that contradict each other tell nothing
        return VersionRange(self._oldest, self._newest)
