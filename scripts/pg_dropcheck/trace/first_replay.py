"""Validates a dump as the first replay of its WAL: its paths, its rejections and its hazards."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pg_dropcheck.trace.drop_paths import Decision, RelationPaths, decide
from pg_dropcheck.trace.entries import Entry, History, Place, Placed, entries_of
from pg_dropcheck.trace.hazards import Hazard, hazard_in
from pg_dropcheck.trace.histories import LONGEST_WHOLE_HISTORY, Wal, read_whole
from pg_dropcheck.trace.inventory import Removal
from pg_dropcheck.trace.settings import Server
from pg_dropcheck.trace.validation import Findings, Show, constants_for, validate
from pg_dropcheck.waldump import RelFile

RULES = {
    "NoUseAfterDrop": "a record refers to a file that was dropped",
    "NoCreateInUse": "a CREATE for a fork that is in use",
    "NoCopyOntoUse": "a database is copied onto a directory that is in use",
    "NoReadBeforeWrite": "a plain read of a new file that no record has written",
    "NoReadPastEnd": "a plain read beyond a truncation, or beyond all that was written",
}
# A database drop's path is asked of the spec like any other, with a history of its own.
_DATABASE_DROP: History = (Entry("database-drop", how="here"),)
_NO_PATH: RelationPaths = frozenset()


@dataclass(frozen=True)
class Rejection:
    place: Place
    relation: str
    rule: str
    explanation: str


@dataclass(frozen=True)
class FirstReplay:
    wal: Wal
    server: Server
    decisions: Sequence[Decision]
    rejections: Sequence[Rejection]
    hazards: Sequence[Hazard]
    distinct_histories: int

    @property
    def verdict(self) -> str:
        if self.rejections:
            return "rejected"
        return "accepted" if self.wal.complete else "partial"


@dataclass(frozen=True, slots=True)
class _Validated:
    history: Sequence[Placed]
    findings: Findings
    reduced: bool


def check_first_replay(wal: Wal, server: Server, show: Show = lambda _: None) -> FirstReplay:
    found = validate(histories_to_check(wal), server, constants_for(wal), show)
    return conclude(wal, server, found)


def histories_to_check(wal: Wal) -> list[History]:
    return [*(each.entries for each in wal.histories.alike), _DATABASE_DROP]


def conclude(wal: Wal, server: Server, found: Mapping[History, Findings]) -> FirstReplay:
    """Puts TLC's findings back at the places in the dump that they are about."""
    findings_of: dict[RelFile, Findings] = {}
    paths_by_kind: dict[RelFile, Mapping[str, RelationPaths]] = {}
    relations: dict[RelFile, _Validated] = {}
    for entries, rels in wal.histories.alike:
        findings = found[entries]
        findings_of |= dict.fromkeys(rels, findings)
        is_amiss = findings.first_wrong_size or findings.violations or findings.broken_rules
        paths_by_kind |= dict.fromkeys(rels, {} if is_amiss else _agreeing(entries, findings))
        if is_amiss:
            relations |= {
                rel: _Validated(wal.histories[rel], findings, wal.reduced) for rel in rels
            }
    if wal.reduced:
        relations |= _validate_whole(wal, server, relations)
    path_of = wal.inventory.path_of

    @lru_cache(maxsize=1024)
    def paths_by_place(rel: RelFile) -> dict[Place, RelationPaths]:
        each = relations.get(rel) or _Validated(wal.histories[rel], findings_of[rel], wal.reduced)
        return {each.history[at - 1].place: paths for at, paths in each.findings.paths.items()}

    def members(removal: Removal) -> list[RelationPaths]:
        if removal.kind == "database":
            return [found[_DATABASE_DROP].paths[1]]
        return [
            paths_by_kind[rel].get(removal.kind) or paths_by_place(rel).get(removal.place, _NO_PATH)
            for rel in removal.rels
        ]

    decisions = decide(wal.inventory, members, server)
    rejections = [
        Rejection(each.history[position - 1].place, path_of(rel), rule, RULES[rule])
        for rel, each in relations.items()
        for position, rule in each.findings.broken_rules.items()
    ]
    return FirstReplay(
        wal,
        server,
        decisions,
        sorted(rejections, key=lambda rejection: rejection.place),
        sorted(_hazards(wal, relations, decisions), key=Hazard.order),
        len(wal.histories.alike),
    )


def _agreeing(history: History, findings: Findings) -> dict[str, RelationPaths]:
    """The kinds of entry that have the same paths throughout, so that no place is needed."""
    of_kind: defaultdict[str, set[RelationPaths]] = defaultdict(set)
    for position, entry in enumerate(history, 1):
        of_kind[entry.kind].add(findings.paths.get(position, _NO_PATH))
    return {kind: paths.pop() for kind, paths in of_kind.items() if len(paths) == 1}


def _validate_whole(
    wal: Wal, server: Server, amiss: Collection[RelFile]
) -> dict[RelFile, _Validated]:
    """Where anything is amiss, a reference that the reduction left out may fail, or fail first."""
    whole = read_whole(wal, amiss)
    found = validate(map(entries_of, whole.values()), server, constants_for(wal))
    return {
        rel: _Validated(history, found[entries_of(history)], reduced=False)
        for rel, history in whole.items()
    }


def _hazards(
    wal: Wal, relations: Mapping[RelFile, _Validated], decisions: Sequence[Decision]
) -> Iterator[Hazard]:
    scans = {decision.removal.place for decision in decisions if decision.path == "full"}
    for rel, each in relations.items():
        history, findings = each.history, each.findings
        hazards = {
            hazard_in(history, violation, wal.inventory.path_of(rel))
            for violation in findings.violations
            if not (
                "others" in violation.guesses and history[violation.position - 1].place in scans
            )
        }
        yield from hazards
        if each.reduced and findings.first_wrong_size and not hazards:
            yield _not_ruled_out(wal, rel, history[findings.first_wrong_size - 1].place)


def _not_ruled_out(wal: Wal, rel: RelFile, place: Place) -> Hazard:
    obstacle = (
        f"and {LONGEST_WHOLE_HISTORY:,} changes to its pages are the most that can be checked. "
        "Trace a shorter range of WAL."
        if wal.dump.can_be_read_again
        else "and a pipe cannot be read twice. Save the dump as a file, and trace that."
    )
    consequence = (
        "Replay can use a cached size that is not the file's, which may leave a stale buffer or "
        f"make replay fail. To tell takes a second reading of this relation's records, {obstacle}"
    )
    return Hazard("NoStaleBuffer", wal.inventory.path_of(rel), place, consequence, confirmed=False)
