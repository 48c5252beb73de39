"""From the input of `trace` to its result. Each stage hands what it made to the next:

    histories      the dump's records, cut into a short history for each relation (reduction)
    first_replay   TLC's verdicts on those: each drop's path, rejections and hazards
    scan_cost      what the scans cost, and what would help
    restarts       with --restarts: TLC's verdicts on a history for each block (block_histories)
    observations   for a recording: TLC's verdicts on what the standby showed
    diagnosis      for a server's log: the known faults that fit, and what the hazards say of them

report, json_report and page then present the Result.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache

from pg_dropcheck.errors import InputError
from pg_dropcheck.model.bounds import Mode
from pg_dropcheck.model.designs import STOCK, Design, find_design
from pg_dropcheck.model.releases import Release, find_release
from pg_dropcheck.recording.saved import Recording
from pg_dropcheck.trace.block_histories import read_for_restarts
from pg_dropcheck.trace.diagnosis import LogFindings
from pg_dropcheck.trace.drop_paths import agreed_path
from pg_dropcheck.trace.entries import History
from pg_dropcheck.trace.first_replay import FirstReplay, Rejection, check_first_replay
from pg_dropcheck.trace.hazards import Hazard
from pg_dropcheck.trace.histories import read_wal
from pg_dropcheck.trace.observations import Observations, check_observations
from pg_dropcheck.trace.restarts import RestartSearch, search_restarts
from pg_dropcheck.trace.scan_cost import ScanCost, estimate_cost
from pg_dropcheck.trace.settings import DEFAULT_BUFFERS, Server, choose_release
from pg_dropcheck.trace.validation import Show, TraceConstants, prepare_jvm, validate
from pg_dropcheck.waldump import Dump, RelFile

_LONG_DUMP_RECORDS = 10_000


@dataclass(frozen=True)
class Options:
    """None leaves a setting to the input, or else to its default."""

    release: Release | None
    design: str
    mode: Mode
    buffers: int | None
    nanoseconds: float
    restarts: bool = False
    """The dump must then be one that can be read again."""
    only: Set[RelFile] | None = None
    """The relations in which restarts are tried, if not in all."""
    running: Release | None = None
    """That of a live server, which may have been upgraded since it wrote a log."""


@dataclass(frozen=True)
class Result:
    first_replay: FirstReplay
    scan_cost: ScanCost
    notes: Sequence[str] = ()
    restarts: RestartSearch | None = None
    observations: Observations | None = None
    log: LogFindings | None = None
    has_wal: bool = True
    """False for a log alone, on which the model is not run."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Of relations, by their paths."""

    @property
    def files(self) -> dict[RelFile, str]:
        """Those that a report may name, with their paths."""
        wal = self.first_replay.wal
        paths = {rel: wal.inventory.path_of(rel) for rel in wal.histories}
        removed = {rel for each in wal.inventory.removals for rel in each.rels}
        amiss = {hazard.relation for hazard in self.hazards}
        amiss |= {rejection.relation for rejection in self.rejections}
        failures = [each.failure for each in self.log.diagnoses] if self.log else []
        return {rel: path for rel, path in paths.items() if rel in removed or path in amiss} | {
            each.rel: each.relation for each in failures if each.rel and each.relation
        }

    @property
    def has_finding(self) -> bool:
        return bool(self.rejections or self.hazards or (self.log and self.log.failed))

    @property
    def verdict(self) -> str:
        return "rejected" if self.rejections else self.first_replay.verdict

    @property
    def cut_short(self) -> bool:
        return bool(self.restarts and self.restarts.cut_short)

    @property
    def rejections(self) -> list[Rejection]:
        observed = self.observations.rejections if self.observations else ()
        return [*self.first_replay.rejections, *observed]

    @property
    def hazards(self) -> list[Hazard]:
        """One that a first replay has already needs no restart."""
        restarted = self.restarts.hazards if self.restarts else ()
        observed = self.observations.hazards if self.observations else ()
        distinct = {hazard.order(): hazard for hazard in (*restarted, *self.first_replay.hazards)}
        return sorted(dict.fromkeys([*distinct.values(), *observed]), key=Hazard.order)


def trace_dump(dump: Dump, options: Options, show: Show) -> Result:
    prepare_once = cache(prepare_jvm)

    def on_progress() -> None:
        show(f"read {dump.record_count:,} records")
        if dump.record_count >= _LONG_DUMP_RECORDS:
            prepare_once()

    wal = read_wal(dump, on_progress=on_progress)
    release, notes = choose_release(options.release or options.running, dump.versions)
    if options.buffers is None:
        notes.append("The dump does not show shared_buffers. Give it with --shared-buffers.")
    if options.mode is Mode.CRASH:
        notes.append("Crash recovery meets files that are ahead, so its paths may differ.")
    design = find_design(options.design, release)
    server = Server(release, design, options.mode, options.buffers or DEFAULT_BUFFERS)

    show("TLC is validating the histories")
    replay, stock = check_first_replay(wal, server, show), None
    if options.design != STOCK:
        stock = check_first_replay(wal, replace(server, design=find_design(STOCK, release)))
    cost = estimate_cost(replay, options.nanoseconds, stock)

    restarts = None
    if options.restarts and replay.rejections:
        notes.append("Restarts were not tried, because the dump is rejected.")
    elif options.restarts:
        restarts = search_restarts(wal, read_for_restarts(wal, show, options.only), server, show)
    return Result(replay, cost, notes, restarts)


def under_design(stock: Result, design: Design) -> Result:
    """The first replay of the same dump under a design, which saves reading it again."""
    first = stock.first_replay
    replay = check_first_replay(first.wal, replace(first.server, design=design))
    return Result(replay, estimate_cost(replay, stock.scan_cost.nanoseconds, first), stock.notes)


def last_paths(histories: Iterable[History], server: Server) -> dict[History, str | None]:
    """The path of each history's last entry, or None if the spec rejects the history."""
    paths: dict[History, str | None] = {}
    for history, findings in validate(histories, server, TraceConstants()).items():
        possible = {each.path for each in findings.paths.get(len(history), ())}
        paths[history] = agreed_path(possible) if possible else None
    return paths


def trace_recording(recording: Recording, options: Options, show: Show) -> Result:
    if options.mode is not Mode.STANDBY:
        raise InputError("A recording is of a standby, so --mode crash does not apply to it.")
    known = replace(
        options,
        release=options.release or find_release(recording.pg),
        buffers=options.buffers or recording.shared_buffers,
    )
    result = trace_dump(recording.records(), known, show)
    show("TLC is validating the observations")
    observations = check_observations(recording, result.first_replay.server, result.hazards)
    return replace(result, observations=observations)
