"""`trace --restarts`: what a second replay of the dump's WAL could do."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice

from pg_dropcheck.model.releases import changes_within, find_release
from pg_dropcheck.trace.block_histories import Owner, RestartHistories
from pg_dropcheck.trace.entries import History, Placed
from pg_dropcheck.trace.hazards import GUESSES, Hazard, Restart, hazard_in
from pg_dropcheck.trace.histories import Wal
from pg_dropcheck.trace.settings import Server
from pg_dropcheck.trace.validation import Show, Violation, constants_for, validate

_AT_EACH_RECORD = ("NoStaleBuffer", "NoStaleDirtyBuffer")


@dataclass(frozen=True)
class RestartSearch:
    hazards: Sequence[Hazard]
    redo_points: int
    relations: int
    histories: int
    cut_short: Sequence[str]
    """Relations with more blocks than were tried."""


def search_restarts(
    wal: Wal,
    histories: RestartHistories,
    server: Server,
    show: Show = lambda _: None,
    fixes: bool = True,
) -> RestartSearch:
    """With `fixes`, later releases are tried on each hazard."""
    owners = histories.owners

    def under(rules: Server, tried: Iterable[History]) -> dict[History, Set[Violation]]:
        # Most histories have no hazard, and it is much quicker to show only that.
        screened = validate(tried, rules, constants_for(wal, "screen"), show)
        suspects = (history for history, item in screened.items() if item.violations)
        found = validate(suspects, rules, constants_for(wal, "any-start"), show)
        return {history: item.violations for history, item in found.items() if item.violations}

    show(f"TLC is trying restarts in {len(owners):,} histories")
    violations = under(server, owners)
    hazards = _best(_placed(wal, violations, owners))
    remaining = set(hazards)
    for name in _later_rules(server) if fixes else ():
        if not remaining:
            break
        show(f"TLC is trying the hazards under {name}")
        later = under(replace(server, release=find_release(name)), violations)
        still = _best(_placed(wal, later, owners))
        for key in remaining - still.keys():
            if restart := hazards[key].restart:
                hazards[key] = replace(hazards[key], restart=replace(restart, fixed_in=name))
        remaining &= still.keys()
    ordered = sorted(hazards.values(), key=Hazard.order)
    return RestartSearch(
        ordered, histories.redo_points, histories.relations, len(owners), histories.cut_short
    )


def _later_rules(server: Server) -> list[str]:
    """The later releases of the branch that change a rule."""
    major, minor = map(int, server.release.rules_of.split("."))
    names = dict.fromkeys(name for name, _ in changes_within(major))
    return [name for name in names if int(name.partition(".")[2]) > minor]


def _placed(
    wal: Wal,
    violations: Mapping[History, Set[Violation]],
    owners: Mapping[History, Sequence[Owner]],
) -> Iterator[Hazard]:
    shared = {removal.place for removal in wal.inventory.removals if len(removal.rels) > 1}
    for entries, found in violations.items():
        for name, make in owners[entries]:
            history = make()
            for violation in found:
                hazard = hazard_in(history, violation, name)
                guesses = set(violation.guesses).union(*(each[2] for each in violation.earlier))
                if hazard.place not in shared:
                    guesses.discard("others")
                starts = [*(start for _, start, _ in violation.earlier), violation.restart_after]
                if starts != sorted(starts):
                    guesses.add("order")
                earlier = tuple(_restart(wal, history, *each[:2]) for each in violation.earlier)
                last = _restart(wal, history, violation.stopped_at, violation.restart_after)
                yield replace(
                    hazard,
                    rests_on=tuple(guess for guess in GUESSES if guess in guesses),
                    restart=replace(last, earlier=earlier),
                )


def _restart(wal: Wal, history: Sequence[Placed], stopped_at: int, restart_after: int) -> Restart:
    """A history has one redo point for several that do the same. The last is the likeliest."""
    stop = history[stopped_at - 1].place
    if not restart_after:
        return Restart(stop, None)
    redo = history[restart_after - 1].place.lsn
    replayed = islice(history, restart_after, None)
    first = next((p.lsn for p, e in replayed if e.kind not in ("checkpoint", "redo-point")), redo)
    checkpoints = wal.inventory.checkpoints
    earlier = checkpoints[: bisect_right(checkpoints, first, key=lambda pair: pair[0])]
    return Restart(stop, max([redo, *(start for start, end in earlier[-2:] if end <= stop.lsn)]))


def _best(hazards: Iterable[Hazard]) -> dict[object, Hazard]:
    """Of the ways to one harm, that which guesses least. An error counts once for each
    relation and cause."""

    def rank(hazard: Hazard) -> tuple[object, ...]:
        restart = hazard.restart or Restart(hazard.place, None)
        when = restart.stopped_after, -(restart.redo_lsn or 0)
        unusual = "order" in hazard.rests_on, "backup" in hazard.rests_on, len(restart.earlier)
        return unusual, len(hazard.rests_on), hazard.place, hazard.rests_on, when

    best: dict[object, Hazard] = {}
    for hazard in hazards:
        which = hazard.place if hazard.property in _AT_EACH_RECORD else hazard.consequence
        key = hazard.relation, hazard.property, which, hazard.known
        best[key] = min(best.get(key, hazard), hazard, key=rank)
    return best
