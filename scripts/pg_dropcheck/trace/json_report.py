"""The result of `trace`, for programs."""

from dataclasses import asdict
from typing import Any

from pg_dropcheck.trace import diagnosis_report
from pg_dropcheck.trace.hazards import GUESSES, Hazard, Restart
from pg_dropcheck.trace.pipeline import Result
from pg_dropcheck.trace.report import disorder
from pg_dropcheck.trace.settings import format_shared_buffers
from pg_dropcheck.waldump import format_lsn

JSON_FORMAT = 1


def as_json(result: Result) -> dict[str, Any]:
    """For print_json(). `drops` is an iterator."""
    replay, cost = result.first_replay, result.scan_cost
    dump, inventory, server = replay.wal.dump, replay.wal.inventory, replay.server
    log = result.log
    release = log.release if log and not result.has_wal else server.release
    return {
        "format": JSON_FORMAT,
        "verdict": result.verdict,
        "diagnoses": [diagnosis_report.as_json(each) for each in log.diagnoses] if log else [],
        "records": dump.record_count,
        "creates": inventory.creates,
        "truncates": inventory.truncates,
        "dropped_files": sorted(inventory.paths.values()),
        "database_drops": [
            {"db": drop.database, "tablespaces": list(drop.tablespaces)}
            for _, drop in inventory.database_drops
        ],
        "drops": (
            {
                "lsn": format_lsn(lsn),
                "kind": kind,
                "path": path,
                "reason": reason,
                "causes": list(causes),
                "line": line,
                "cut": cut,
                "relations": list(map(inventory.path_of, rels)),
            }
            for ((line, lsn), kind, rels, _, cut, _), path, causes, reason in replay.decisions
        ),
        "hazards": [_hazard(hazard) for hazard in result.hazards],
        "restarts": result.restarts
        and {
            "redo_points": result.restarts.redo_points,
            "relations": result.restarts.relations,
            "histories": result.restarts.histories,
            "cut_short": list(result.restarts.cut_short),
        },
        "rejections": [
            {
                "line": item.place.line or None,
                "lsn": format_lsn(item.place.lsn),
                "relation": item.relation,
                "rule": item.rule,
                "explanation": item.explanation,
            }
            for item in result.rejections
        ],
        "summary": {
            **{path: cost.paths[path] for path in cost.causes},
            "causes": dict(cost.causes["full"]),
            "ns_per_buffer": cost.nanoseconds,
            "scan_seconds": [cost.least_seconds, cost.most_seconds],
            "span_seconds": cost.span_seconds,
            "conclusion": cost.conclusion,
            "advice": cost.advice,
            "remedies": [asdict(remedy) for remedy in cost.remedies],
            "saved_scans": cost.saved_scans,
        },
        "names": dict(result.names),
        "gaps": dump.gap_count,
        "records_read_in_part": dump.damaged_count,
        "unreadable_lines": dump.unreadable_count,
        "unknown_record_types": list(inventory.unknown_types),
        "unchecked_maps": [inventory.path_of(rel) for rel in replay.wal.with_unchecked_maps],
        "pg": release and release.name,
        "pg_assumed": bool(release and release.assumed),
        "pg_from_source": bool(release and release.from_source),
        "design": server.design.name,
        "mode": server.mode,
        "shared_buffers": format_shared_buffers(server.buffers),
        "histories": replay.distinct_histories,
        "observations": result.observations.count if result.observations else 0,
        "notes": [*(log.notes if log else ()), *disorder(dump), *result.notes],
    }


def _hazard(hazard: Hazard) -> dict[str, Any]:
    restart = hazard.restart
    return {
        "property": hazard.property,
        "relation": hazard.relation,
        "lsn": format_lsn(hazard.place.lsn),
        "line": hazard.place.line,
        "consequence": hazard.consequence,
        "known": hazard.known or None,
        "rests_on": {guess: GUESSES[guess] for guess in hazard.rests_on},
        "restart": restart and {**_restart(restart), "fixed_in": restart.fixed_in},
        "earlier_restarts": [_restart(each) for each in restart.earlier] if restart else [],
    }


def _restart(restart: Restart) -> dict[str, str | None]:
    return {
        "stopped_after": format_lsn(restart.stopped_after.lsn),
        "redo_lsn": None if restart.redo_lsn is None else format_lsn(restart.redo_lsn),
    }
