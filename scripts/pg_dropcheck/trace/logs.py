"""Runs `trace` on inputs among which may be a server's logs."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace

from pg_dropcheck.errors import InputError
from pg_dropcheck.model.bounds import Mode
from pg_dropcheck.model.designs import find_design
from pg_dropcheck.model.releases import find_release
from pg_dropcheck.serverlog.failures import ServerLog
from pg_dropcheck.serverlog.sources import sorted_inputs
from pg_dropcheck.trace.diagnosis import LogFindings, diagnose, with_wal
from pg_dropcheck.trace.drop_paths import Cause, Decision
from pg_dropcheck.trace.first_replay import FirstReplay
from pg_dropcheck.trace.histories import HistoryBuilder, Wal, read_wal
from pg_dropcheck.trace.inventory import Inventory
from pg_dropcheck.trace.pipeline import Options, Result, trace_dump
from pg_dropcheck.trace.scan_cost import estimate_cost
from pg_dropcheck.trace.settings import DEFAULT_BUFFERS, Server
from pg_dropcheck.trace.validation import Show
from pg_dropcheck.waldump import (
    InMemory,
    Source,
    WalDirectory,
    format_lsn,
    kept_for_rereading,
    read_dump,
)


def trace_sources(sources: Sequence[Source], options: Options, show: Show) -> Result:
    with sorted_inputs(sources, show) as inputs:
        if not inputs.logs:
            return _trace_wal(inputs.wal, options, show)
        findings = diagnose(inputs.logs, options.release, options.running)
        options = replace(options, release=findings.release)
        if not inputs.wal:
            return _trace_logs_alone(findings, options, show)
        if findings.diagnoses:
            return _confirm(findings, inputs.wal, options, show)
        return replace(_trace_wal(inputs.wal, options, show), log=findings)


def _trace_wal(sources: Sequence[Source], options: Options, show: Show) -> Result:
    keep = kept_for_rereading if options.restarts else nullcontext
    with keep(sources) as readable:
        return trace_dump(read_dump(readable), options, show)


def _confirm(
    findings: LogFindings, sources: Sequence[Source], options: Options, show: Show
) -> Result:
    run, notes = findings.diagnoses[0].failure.run, []
    only = None if options.restarts else findings.relations
    if only is not None:
        notes.append("Restarts were tried only for the relations in the log. --restarts tries all.")
    mode = Mode.CRASH if run.archive_recovery is False else options.mode
    # An archive may hold months of WAL.
    sources = [
        replace(each, start=run.redo_start)
        if isinstance(each, WalDirectory) and each.start is None
        else each
        for each in sources
    ]
    result = _trace_wal(sources, replace(options, mode=mode, restarts=True, only=only), show)
    judged = with_wal(findings, result.first_replay.wal, result.hazards, result.restarts)
    return replace(result, log=judged, notes=[*result.notes, *notes])


def _trace_logs_alone(findings: LogFindings, options: Options, show: Show) -> Result:
    quoted = [_quoted_records(log) for log in findings.logs if log.records]
    empty = read_dump(InMemory(findings.logs[0].name, b""))
    wal = Wal(empty, Inventory(), HistoryBuilder().finish(), reduced=True)
    if quoted:
        # A record that is cut beyond reading takes nothing from the diagnosis.
        with suppress(InputError):
            wal = read_wal(read_dump(quoted))
    # Without a failure, the question is what the quoted records do.
    if (
        not findings.failed
        and wal.dump.record_count
        and (wal.inventory.removals or options.restarts)
    ):
        return replace(_trace_wal(quoted, options, show), log=findings)
    if options.restarts and not findings.failed:
        raise InputError("--restarts needs WAL, and a log has none. Name a dump after the log.")
    release = options.release or find_release()
    design = find_design(options.design, release)
    server = Server(release, design, options.mode, options.buffers or DEFAULT_BUFFERS)
    decisions = [
        Decision(removal, "unknown", (Cause.MISSING_RECORDS,), "a log has too few records to tell")
        for removal in wal.inventory.removals
    ]
    replay = FirstReplay(wal, server, decisions, [], [], 0)
    return Result(replay, estimate_cost(replay, options.nanoseconds), log=findings, has_wal=False)


def _quoted_records(log: ServerLog) -> InMemory:
    """As an English log has them, each on its own line's number."""
    pieces, line = [], 1
    for record in sorted(log.records):
        blank = max(record.line - line, 0)
        pieces += ["\n" * blank, f"WAL redo at {format_lsn(record.lsn)} for {record.text}\n"]
        line += blank + 1
    return InMemory(log.name, "".join(pieces).encode(errors="replace"))
