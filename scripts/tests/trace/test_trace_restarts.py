"""`trace --restarts`, against what real servers did and on WAL made for each case."""

import json
import re
from dataclasses import replace

import pytest
from trace_support import (
    REAL_DUMP,
    STANDBY_RECORD,
    analysed,
    checkpoint,
    create,
    drop,
    hint,
    image,
    initialise,
    read,
    searched,
    text_of,
    truncate,
)

from command import TRACES, run, run_json
from corpus import CORPUS, corpus_params
from pg_dropcheck.server import Sandbox
from pg_dropcheck.tools.postgres import install_release
from pg_dropcheck.trace import block_histories
from pg_dropcheck.trace.pipeline import Result
from pg_dropcheck.trace.scan_cost import estimate_cost
from pg_dropcheck.waldump import format_lsn
from waldump.waldump_text import lsn_of

# The 2026 bug, in a dump that begins with a checkpoint.
TWO_TRUNCATIONS = [
    STANDBY_RECORD,
    checkpoint(0),
    truncate(1, 1, flags=1),
    image(1, 0),
    checkpoint(4),
    truncate(1, 0, flags=1),
]


def properties(search):
    return {hazard.property for hazard in search.hazards}


@pytest.mark.parametrize("path", corpus_params("restarts/*.waldump"))
def test_hazards_are_those_that_real_servers_showed(path):
    cases = json.loads((CORPUS / "restarts" / "expected.json").read_text())
    [case] = [case for case in cases if case["file"] == path.name]
    status, result = run_json(
        "trace", path, "--restarts", "--pg", case["pg"], "--mode", case["mode"]
    )
    hazards = result["hazards"]
    assert status == case["hazard"]
    assert {item["relation"] for item in hazards} == ({case["relation"]} if status else set())
    assert all(item["known"] for item in hazards)
    fix = {"18.1": "18.2", "15.15": "15.16"}.get(case["pg"])
    assert all(item["restart"]["fixed_in"] == fix for item in hazards)
    for error in ("unexpected data beyond EOF", "could not open file"):
        if error in case["observed"]:
            assert f'The server fails with "{error}".' in [item["consequence"] for item in hazards]


def test_a_hazard_names_its_known_fault_and_a_designs_own_has_none():
    assert {each.known for each in searched(TWO_TRUNCATIONS, pg="18.1").hazards} == {
        "truncation-caches-target"
    }
    records = [STANDBY_RECORD, create(1), initialise(1, 0), initialise(1, 1), checkpoint(0)]
    search = searched(records, pg="18.1", design="zero-on-create-unguarded")
    assert {each.known for each in search.hazards} == {""}


def test_two_errors_at_one_record_are_both_kept():
    search = searched(TWO_TRUNCATIONS, pg="18.1")
    first = search.hazards[0]
    both = [first, replace(first, consequence="Another error.")]
    replay = analysed(TWO_TRUNCATIONS, pg="18.1")
    result = Result(replay, estimate_cost(replay), restarts=replace(search, hazards=both))
    assert set(result.hazards) == set(both)


def test_a_hazard_names_its_places_and_its_fix_from_a_pipe():
    arguments = ("trace", "-", "--pg", "18.1", "--restarts")
    status, result = run_json(*arguments, stdin=text_of(TWO_TRUNCATIONS))
    assert (status, result["verdict"]) == (1, "accepted")
    stale = next(item for item in result["hazards"] if item["property"] == "NoStaleBuffer")
    last = format_lsn(lsn_of(5))
    assert (stale["relation"], stale["lsn"], stale["rests_on"]) == ("base/5/1", last, {})
    redo = format_lsn(lsn_of(0))
    assert stale["restart"] == {"stopped_after": last, "redo_lsn": redo, "fixed_in": "18.2"}


def test_a_start_that_may_be_no_redo_point_is_said_to_be_a_guess():
    records = [STANDBY_RECORD, STANDBY_RECORD, *TWO_TRUNCATIONS[2:]]
    hazards = searched(records, pg="18.1").hazards
    assert {(item.rests_on, item.restart.redo_lsn) for item in hazards} == {(("start",), None)}


def test_crash_recovery_starts_at_the_last_checkpoint():
    assert not searched(TWO_TRUNCATIONS, pg="18.1", mode="crash").hazards
    held_open = [
        STANDBY_RECORD,
        STANDBY_RECORD,
        *TWO_TRUNCATIONS[2:4],
        checkpoint(1),
        TWO_TRUNCATIONS[5],
    ]
    assert "NoStaleBuffer" in properties(searched(held_open, pg="18.1", mode="crash"))


def test_a_page_from_before_a_restartpoint_is_on_disk():
    records = [STANDBY_RECORD, create(1), initialise(1, 0), checkpoint(3), read(1, 0), drop(1)]
    assert not searched(records).hazards


def test_a_hazard_that_needs_a_query_or_other_relations_says_so(tmp_path):
    design = tmp_path / "careless.toml"
    design.write_text('summary = "Drops trust a zero"\n[[on_drop]]\ndo = "cache-zero"\n')
    records = [STANDBY_RECORD, checkpoint(0), drop(1), drop(2, 3)]
    hazards = searched(records, design=str(design)).hazards
    assert [(item.relation, item.property, item.rests_on) for item in hazards] == [
        ("base/5/1", "NoStaleBuffer", ("files", "query")),
        ("base/5/2", "NoStaleBuffer", ("files", "query", "others")),
        ("base/5/3", "NoStaleBuffer", ("files", "query", "others")),
    ]


def test_a_design_that_only_a_base_backup_breaks():
    records = [STANDBY_RECORD, create(1), drop(1)]
    arguments = ("trace", "-", "--restarts", "--design", "zero-on-create")
    finished = run(*arguments, stdin=text_of(records))
    assert finished.returncode == 1
    assert "It happens if a base backup ends after" in " ".join(finished.stdout.split())
    assert not searched(records, design="zero-on-create", mode="crash").hazards
    assert not searched(records).hazards


def test_a_base_backup_can_join_a_short_segment():
    def hazards(last_block):
        cut = truncate(1, last_block)
        return searched([STANDBY_RECORD, cut, initialise(1, last_block), cut]).hazards

    assert {(h.known, "backup" in h.rests_on) for h in hazards(131071)} == {("short-segment", True)}
    assert not hazards(131070)


@pytest.mark.parametrize("mode", ["standby", "crash"])
def test_a_design_that_only_a_second_restart_breaks(mode, tmp_path):
    """The file has five blocks or none, until a second replay extends it to three."""
    design = tmp_path / "Mutant.tla"
    design.write_text(
        "---- MODULE Mutant ----\nEXTENDS SizeCache\n"
        "OnReference(rel, named) == OnForks(rel, named, LAMBDA fork :\n"
        "    IF fork.size = 3 /\\ ~IsCached(fork) THEN CacheZero(fork) ELSE fork)\n====\n"
    )
    records = [STANDBY_RECORD, read(1, 4), image(1, 2), truncate(1, 0, flags=1)]
    arguments = ("trace", "-", "--restarts", "--mode", mode, "--design", design)
    status, result = run_json(*arguments, stdin=text_of(records))
    assert status == 1
    for hazard in result["hazards"]:
        stops = [*hazard["earlier_restarts"], hazard["restart"]]
        assert [each["stopped_after"] for each in stops] == [format_lsn(lsn_of(n)) for n in (3, 2)]


def forgetful_design(directory, condition):
    """A reference takes the main fork for empty, if its size is not cached and this is so."""
    design = directory / "Mutant.tla"
    design.write_text(
        "---- MODULE Mutant ----\nEXTENDS SizeCache\n"
        'OnReference(rel, named) == OnForks(rel, {"main"}, LAMBDA fork :\n'
        f"    IF ~IsCached(fork) /\\ {condition} THEN CacheZero(fork) ELSE fork)\n====\n"
    )
    return design


def test_a_design_that_only_a_restart_after_a_backup_breaks(tmp_path):
    """Only a backup gives the table a second page, and only a second replay its map three."""
    design = forgetful_design(tmp_path, 'fork.size = 2 /\\ rel["vm"].size = 3')
    records = [STANDBY_RECORD, create(1), image(1, 4, "vm"), checkpoint(3)]
    records += [initialise(1, 0), image(1, 2, "vm"), truncate(1, 0, flags=2)]
    arguments = ("trace", "-", "--restarts", "--design", design)
    status, result = run_json(*arguments, stdin=text_of(records))
    assert status == 1
    for hazard in result["hazards"]:
        assert "backup" in hazard["rests_on"]
        stops = [*hazard["earlier_restarts"], hazard["restart"]]
        assert [each["stopped_after"] for each in stops] == [format_lsn(lsn_of(n)) for n in (6, 5)]
    text = " ".join(run(*arguments, stdin=text_of(records)).stdout.split())
    assert re.search("It happens if a base backup ends .* Then the standby stops uncleanly", text)


def test_no_restartpoint_passes_an_invalid_page(tmp_path):
    """Only a replay of the first records gives the emptied table three pages, and a plain read
    among them finds no page. Only a later start at the checkpoint meets the map first."""
    design = forgetful_design(tmp_path, 'fork.size = 3 /\\ named = {"vm"}')

    def hazards(access):
        records = [STANDBY_RECORD, create(1), initialise(1, 4), checkpoint(3)]
        records += [access(1, 4), initialise(1, 2), checkpoint(6), image(1, 0, "vm")]
        records += [image(1, 0), truncate(1, 0, flags=1)]
        return searched(records, pg="16.4", design=str(design)).hazards

    assert hazards(hint)
    assert not hazards(read)


def test_a_hazard_is_found_in_the_middle_of_a_long_history():
    cycles = [initialise(1, 0), truncate(1, 0, flags=1)] * 40
    harmless = [STANDBY_RECORD, *cycles, initialise(1, 0), initialise(1, 1)]
    harmless.append(checkpoint(len(harmless)))
    harmful = [*harmless, *TWO_TRUNCATIONS[2:4], checkpoint(len(harmless) + 2), cycles[1]]
    assert not searched([*harmless, cycles[1], *cycles], pg="18.1").hazards
    hazards = searched([*harmful, *cycles], pg="18.1").hazards
    assert {each.place.line for each in hazards if each.property == "NoStaleBuffer"} == {
        len(harmful)
    }


def test_a_search_that_leaves_blocks_out_says_so(monkeypatch):
    monkeypatch.setattr(block_histories, "MOST_REFERENCES", 3)
    records = [STANDBY_RECORD, create(1), *(initialise(1, block) for block in range(5)), drop(1)]
    assert searched(records).cut_short == ["base/5/1"]


def test_real_vacuums_and_drops_are_harmless_on_a_fixed_release():
    finished = run("trace", REAL_DUMP, "--pg", "18.4", "--restarts")
    assert finished.returncode == 0, finished.stdout
    assert "Restarts: no hazard found" in finished.stdout


def test_the_panic_inside_drop_database_is_found_in_its_real_wal(tmp_path):
    counterexample = (
        TRACES / "counterexamples" / "18.6-stock-standby-database-NoReplayError.itf.json"
    )
    dump = tmp_path / "wal.txt"
    assert run("replay", counterexample, "--pg", "18.6", "--save-dump", dump).returncode == 1
    hazards = searched(dump.read_text(), fixes=True).hazards
    assert hazards
    assert all("PANIC" in item.consequence and not item.restart.fixed_in for item in hazards)


def test_a_real_move_can_lose_the_database_on_a_standby(tmp_path):
    dump = tmp_path / "wal.txt"
    with Sandbox() as sandbox:
        primary = sandbox.create_primary(install_release("18.6"))
        primary.start()
        primary.execute("CREATE TABLESPACE other LOCATION ''")
        primary.execute("CREATE DATABASE moved STRATEGY file_copy")
        start = primary.flush_wal()
        primary.execute("ALTER DATABASE moved SET TABLESPACE other")
        [(database,)] = primary.execute("SELECT oid FROM pg_database WHERE datname = 'moved'")
        dump.write_text(primary.waldump(start))
    wal = dump.read_text()
    [hazard] = searched(wal).hazards
    assert (hazard.property, hazard.rests_on) == ("DataMatches", ())
    assert hazard.relation.endswith(f"/{database}")
    assert not searched(wal, mode="crash").hazards
    assert not searched(wal, design="restartpoint-after-copy").hazards
