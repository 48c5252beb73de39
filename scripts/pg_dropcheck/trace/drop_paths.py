"""The path of each drop and truncation, from what TLC found for its relations, and the reason."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from pg_dropcheck.common.wording import count
from pg_dropcheck.tlc import FrozenMap, render_value
from pg_dropcheck.trace.inventory import Inventory, Removal
from pg_dropcheck.trace.settings import Server
from pg_dropcheck.trace.validation import RelationPath, printed_by
from pg_dropcheck.waldump import RelFile

RelationPaths = frozenset[RelationPath]
# For each of a record's relations. Their file numbers count from the first one's.
Members = Mapping[RelFile, RelationPaths]
# A record's kind, its relations' paths and, if it has several, the relations as in Members.
_Case = tuple[str, tuple[RelationPaths, ...], tuple[RelFile, ...]]
_ALONE = (RelFile(0, 0, 0),)
_Group = frozenset[FrozenMap[str, object]]


class Cause(StrEnum):
    NO_FAST_PATH = "no-fast-path"
    DATABASE_DROP = "database-drop"
    NEVER_WRITTEN = "never-written"
    EMPTY_TOAST = "empty-toast"
    UNTOUCHED_MAP = "untouched-map"
    FORGOTTEN = "size-forgotten"
    COPIED = "copied"
    BEFORE_DUMP = "before-the-dump"
    MISSING_RECORDS = "missing-records"
    OVER_THRESHOLD = "over-the-threshold"
    REJECTED = "rejected"


SUMMARIES = {
    Cause.NO_FAST_PATH: "this release has no fast path",
    Cause.DATABASE_DROP: "DROP DATABASE always scans",
    Cause.NEVER_WRITTEN: "a file was created and never written",
    Cause.EMPTY_TOAST: "a file that looks like a TOAST table was never written",
    Cause.UNTOUCHED_MAP: "a table was measured again, but not its FSM or VM",
    Cause.FORGOTTEN: "a size was forgotten and not measured again",
    Cause.COPIED: "a file came with a copied database",
    Cause.BEFORE_DUMP: "a file is older than the dump",
    Cause.MISSING_RECORDS: "records are missing or of an unknown type",
    Cause.OVER_THRESHOLD: "too many blocks for the fast path",
    Cause.REJECTED: "the dump is rejected before this record",
}
_FORGETTERS = {
    "checkpoint": "a checkpoint",
    "database-drop": "a database drop",
    "database-copy": "a database copy",
    "tablespace-drop": "a tablespace drop",
}
# Keyed by the values of `cause` in specs/Trace.tla.
_UNCACHED = {
    "create": (Cause.NEVER_WRITTEN, "no record has written {file} since its CREATE"),
    "copied": (Cause.COPIED, "{file} came with a copied database, and was never measured"),
    "start": (Cause.BEFORE_DUMP, "{file} is older than the dump, and was not measured before it"),
    "gap": (Cause.MISSING_RECORDS, "missing or unknown records left {file} unmeasured"),
    **{
        kind: (Cause.FORGOTTEN, f"{{file}} was not measured again after {record} forgot all sizes")
        for kind, record in _FORGETTERS.items()
    },
}
_BY_DESIGN = (Cause.FORGOTTEN, "the design forgot the size of {file}")
# The table's row type, array type, defaults and constraints take the numbers between.
_TOAST_DISTANCE = 12
_FORK_ORDER = ("main", "init", "fsm", "vm")


class Decision(NamedTuple):
    removal: Removal
    path: str
    causes: tuple[Cause, ...]
    """What makes it a full scan, or would."""
    reason: str


def decide(
    inventory: Inventory, paths_of: Callable[[Removal], Iterable[RelationPaths]], server: Server
) -> list[Decision]:
    """Records that are alike are decided once, with `{0}`, `{1}`, ... for their files."""
    numbers: dict[_Case, int] = {}
    cases = (
        (each.kind, tuple(paths_of(each)), _relative(each.rels)) for each in inventory.removals
    )
    case_numbers = [numbers.setdefault(case, len(numbers)) for case in cases]
    distinct = [(kind, dict(zip(rels, paths, strict=True))) for kind, paths, rels in numbers]
    combined = _combine((members for _, members in distinct if len(members) > 1), server)
    outcomes = []
    for kind, members in distinct:
        # There is no path if a history was rejected before the record.
        group = _group(members) if len(members) > 1 else None
        path = agreed_path(combined[group] if group else _own_paths(members))
        outcomes.append((path, *_explain(kind, path, members, server)))
    decisions = []
    for removal, number in zip(inventory.removals, case_numbers, strict=True):
        path, causes, reason = outcomes[number]
        if "{" in reason:
            reason = reason.format(*map(inventory.path_of, removal.rels))
        decisions.append(Decision(removal, path, causes, reason))
    return decisions


def _relative(rels: Sequence[RelFile]) -> tuple[RelFile, ...]:
    if len(rels) < 2:
        return _ALONE
    first = rels[0].number
    return tuple([RelFile(space, database, number - first) for space, database, number in rels])


def agreed_path(paths: Set[str]) -> str:
    """A truncation that cuts nothing has the path "none", and no scan either."""
    if paths == {"full"}:
        return "full"
    return "fast" if paths and "full" not in paths else "unknown"


def _combine(records: Iterable[Members], server: Server) -> dict[_Group, frozenset[str]]:
    """The paths that a record with several relations may take."""
    distinct = [group for group in dict.fromkeys(map(_group, records)) if group]
    printed = (
        printed_by("RecordPaths", server, {"Drops": render_value(distinct)}) if distinct else ()
    )
    return {distinct[number - 1]: found for number, found in printed}


def _own_paths(members: Members) -> frozenset[str]:
    if not all(members.values()):
        return frozenset()
    return frozenset(outcome.path for outcomes in members.values() for outcome in outcomes)


def _group(members: Members) -> _Group:
    if not all(members.values()):
        return frozenset()
    return _summaries(frozenset(Counter(members.values()).items()))


@lru_cache(maxsize=1024)
def _summaries(counted: frozenset[tuple[RelationPaths, int]]) -> _Group:
    counts: Counter[frozenset[object]] = Counter()
    for outcomes, number in counted:
        summaries = (FrozenMap({"trusted": s.trusted, "blocks": s.blocks}) for s in outcomes)
        counts[frozenset(summaries)] += number
    return frozenset(FrozenMap({"summaries": key, "count": n}) for key, n in counts.items())


def _explain(
    kind: str, path: str, members: Members, server: Server
) -> tuple[tuple[Cause, ...], str]:
    if not all(members.values()):
        return _plain(Cause.REJECTED)
    if path == "fast":
        most = sum(max(outcome.blocks for outcome in outcomes) for outcomes in members.values())
        return (), f"sizes are cached, and come to at most {count(most, 'block')}"
    if kind == "database":
        return _plain(Cause.DATABASE_DROP)
    if not server.release.constants["HasSizeCache"]:
        return _plain(Cause.NO_FAST_PATH)

    # If one relation forces the scan in every behaviour, the others explain nothing.
    forcing = {
        rel: outcomes for rel, outcomes in members.items() if not any(s.trusted for s in outcomes)
    }
    files = {rel: f"{{{index}}}" for index, rel in enumerate(members)}
    found: dict[Cause, str] = {}
    for rel, outcomes in (forcing or members).items():
        for cause, text in _uncached(outcomes, certain=bool(forcing)):
            is_toast = cause is Cause.NEVER_WRITTEN and _looks_like_toast(rel, members, forcing)
            found.setdefault(Cause.EMPTY_TOAST if is_toast else cause, text.format(file=files[rel]))
    if not forcing and _may_be_too_many(members.values(), server):
        limit = f"{server.threshold} blocks or more are removed"
        found[Cause.OVER_THRESHOLD] = (
            limit if kind == "drop" else f"{limit}, or the file is too short"
        )
    if path == "full":
        return tuple(found), ("; " if forcing else ", or ").join(found.values())
    conditions = ", or if ".join(found.values())
    return tuple(found), f"the dump does not show enough: a scan if {conditions}"


def _plain(cause: Cause) -> tuple[tuple[Cause, ...], str]:
    return (cause,), SUMMARIES[cause]


@lru_cache(maxsize=1024)
def _uncached(outcomes: RelationPaths, certain: bool) -> list[tuple[Cause, str]]:
    """Each text has `{file}` for the main fork's path."""
    sets = [outcome.uncached for outcome in outcomes]
    always = frozenset.intersection(*sets) if certain else frozenset()
    forks = sorted(always or frozenset().union(*sets), key=_by_fork)
    only_maps = all(fork in ("fsm", "vm") for fork, _ in forks)
    found = []
    for fork, why in forks:
        cause, text = _UNCACHED.get(why, _BY_DESIGN)
        name = "{file}" if fork == "main" else f"{{file}}_{fork}"
        is_map = cause is Cause.FORGOTTEN and only_maps
        found.append((Cause.UNTOUCHED_MAP if is_map else cause, text.format(file=name)))
    return found


def _looks_like_toast(
    rel: RelFile, members: Collection[RelFile], unwritten: Collection[RelFile]
) -> bool:
    """WAL does not say. A TOAST table follows its table closely, and its index comes next."""
    if len(members) < 3:
        return False
    others = ((*rel[:2], rel.number + offset) for offset in range(-_TOAST_DISTANCE, 2))
    *before, _, after = (other in members and other not in unwritten for other in others)
    return after and any(before)


def _by_fork(uncached: tuple[str, str]) -> tuple[int, str]:
    return _FORK_ORDER.index(uncached[0]), uncached[1]


def _may_be_too_many(members: Iterable[RelationPaths], server: Server) -> bool:
    return (
        sum(max(outcome.blocks for outcome in outcomes) for outcomes in members) >= server.threshold
    )
