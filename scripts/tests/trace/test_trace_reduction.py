"""The reduction of histories must change no result."""

import random

import pytest
from trace_support import (
    CHECKPOINT,
    STANDBY_RECORD,
    create,
    drop,
    hint,
    image,
    initialise,
    insert,
    read,
    server,
    split,
    text_of,
    truncate,
    wal_of,
)

from command import run_json
from pg_dropcheck.errors import InputError
from pg_dropcheck.trace import block_histories, histories
from pg_dropcheck.trace.entries import entries_of
from pg_dropcheck.trace.first_replay import check_first_replay
from pg_dropcheck.waldump import RelFile, read_dump

BUFFERS = 320  # a threshold of 10 blocks, which the random relations straddle
GLOBALS = [CHECKPOINT, CHECKPOINT, ("Database", "DROP dir 1663/9"), ("Tablespace", "DROP 77"), None]


def life(number, rng):
    """The records of one relation. Now and then, one is impossible."""
    is_new = rng.random() < 0.85
    size = 0 if is_new else rng.randrange(1, 8)
    if is_new:
        yield create(number)
    for _ in range(rng.randrange(2, 16)):
        roll, block = rng.random(), rng.randrange(max(size, 1))
        if roll < 0.35 or not size:
            block = rng.randrange(size + 3)
            size = max(size, block + 1)
            yield rng.choice([initialise, image, split])(number, block)
        elif roll < 0.6:
            yield rng.choice([read, read, hint])(number, block if rng.random() < 0.88 else size)
        elif roll < 0.8:
            yield insert(number, block, flags=rng.randrange(2))
        elif roll < 0.88:
            yield image(number, rng.randrange(3), rng.choice(["fsm", "vm"]))
        else:
            # A target beyond all that was logged is what leads to hazards.
            size = size + 4 if rng.random() < 0.5 else rng.randrange(size + 1)
            yield truncate(number, size)


def random_wal(seed):
    rng = random.Random(seed)
    records = [STANDBY_RECORD]
    for first in range(1, 40, 2):
        pair = [first, first + 1]
        pending = [list(life(number, rng)) for number in pair]
        while pending := [records_left for records_left in pending if records_left]:
            records.append(rng.choice(pending).pop(0))
            while rng.random() < 0.06:
                records.append(rng.choice(GLOBALS))
        records += [drop(*pair)] if rng.random() < 0.3 else [drop(number) for number in pair]
    return text_of(records)


def results(replay):
    paths = [(decision.removal.place, decision.path) for decision in replay.decisions]
    return paths, replay.rejections, replay.hazards


@pytest.mark.parametrize(
    ("seed", "pg", "design"),
    [
        (1, "18.6", "stock"),
        (2, "18.1", "stock"),
        (3, "14.23", "stock"),
        (4, "18.6", "zero-on-create-unguarded"),
        *(pytest.param(seed, "18.1", "stock", marks=pytest.mark.slow) for seed in range(5, 15)),
    ],
)
def test_reduced_and_whole_histories_agree(seed, pg, design):
    text, settings = random_wal(seed), server(pg, design, BUFFERS)
    reduced, whole = wal_of(text), wal_of(text, reduce=False)
    assert sum(map(len, reduced.histories.values())) < sum(map(len, whole.histories.values()))

    expected = check_first_replay(whole, settings)
    assert {decision.path for decision in expected.decisions} == {"fast", "full", "unknown"}
    assert expected.hazards
    assert expected.rejections
    assert results(check_first_replay(reduced, settings)) == results(expected)


def all_histories(seed):
    wal = wal_of(random_wal(seed))
    restarts = block_histories.read_for_restarts(wal)
    of_blocks = [(name, make()) for each in restarts.owners.values() for name, make in each]
    return dict(wal.histories), sorted(of_blocks), restarts.cut_short


@pytest.mark.parametrize("seed", range(3))
def test_it_makes_no_difference_how_often_the_rows_are_reduced(seed, monkeypatch):
    at_the_end = all_histories(seed)
    monkeypatch.setattr(histories, "_ROWS_BETWEEN_REDUCTIONS", 1)
    assert all_histories(seed) == at_the_end


@pytest.mark.parametrize("rows", [1, 10**6])
def test_each_relation_that_loses_a_block_for_want_of_room_is_named(rows, monkeypatch):
    _, expected, _ = all_histories(1)
    monkeypatch.setattr(histories, "_ROWS_BETWEEN_REDUCTIONS", rows)
    monkeypatch.setattr(block_histories, "MOST_REFERENCES", 40)
    _, found, cut_short = all_histories(1)
    assert len(found) < len(expected)
    whole = [each for each in found if each[0] not in cut_short]
    assert whole == [each for each in expected if each[0] not in cut_short] != []


@pytest.mark.parametrize("seed", range(3))
def test_relations_are_alike_just_if_their_entries_are(seed):
    records = [STANDBY_RECORD]
    rng = random.Random(seed)
    for number in range(1, 200):
        for record in (create(number), image(number, rng.randrange(2)), drop(number)):
            records += [record, *(rng.choice(GLOBALS) for _ in range(rng.random() < 0.1))]
    found = wal_of(text_of([*records, ("Database", "DROP dir 1663/5")])).histories
    assert 10 < len(found.alike) == len({each.entries for each in found.alike}) < 150
    assert {rel: each.entries for each in found.alike for rel in each.rels} == {
        rel: entries_of(history) for rel, history in found.items()
    }


def test_a_second_reading_stops_where_the_first_did(tmp_path):
    path, rel = tmp_path / "wal.txt", RelFile(1663, 5, 1)
    records = [image(1, block) for block in range(40)]
    path.write_text(text_of(records[:20]))
    wal = histories.read_wal(read_dump(path))
    path.write_text(text_of(records))
    assert [entry.block for _, entry in histories.read_whole(wal, {rel})[rel]] == list(range(20))
    path.write_text(text_of(records[:10]))
    with pytest.raises(InputError, match="changed while it was read"):
        histories.read_whole(wal, {rel})


def hazards_of(records, **settings):
    text = text_of([STANDBY_RECORD, *records])
    reduced, whole = (
        check_first_replay(wal_of(text, reduce), server(**settings)) for reduce in (True, False)
    )
    assert results(reduced) == results(whole)
    return [(hazard.relation, hazard.place.line, hazard.property) for hazard in reduced.hazards]


def too_large_a_size(number):
    """18.1 caches 4 blocks for this file of 2."""
    return [create(number), image(number, 1), truncate(number, 4)]


# The reduction takes the image of block 3 to have reached block 2.
READ_BEHIND_AN_IMAGE = [*too_large_a_size(1), image(1, 3), read(1, 2)]


def test_a_read_that_the_reduction_leaves_out_still_fails():
    before_a_rejected_one = [*too_large_a_size(2), read(2, 1), read(2, 2), read(2, 4)]
    assert hazards_of([*READ_BEHIND_AN_IMAGE, *before_a_rejected_one], pg="18.1") == [
        ("base/5/1", 6, "NoReplayError"),
        ("base/5/2", 11, "NoReplayError"),
    ]


def test_an_invalid_page_before_a_rejected_read_is_found():
    records = [*too_large_a_size(1), read(1, 1), read(1, 2), read(1, 4)]
    assert hazards_of(records) == [("base/5/1", 6, "NoReplayError")]


@pytest.mark.parametrize("seed", range(2))
def test_parts_between_gaps_that_are_alike_have_no_result_of_their_own(seed):
    rng, records = random.Random(seed), [STANDBY_RECORD]
    for number in range(1, 15):
        for record in [*life(number, rng), drop(number)]:
            records.append(record)
            while rng.random() < 0.15:
                strays = [rng.choice([read, image])(number, rng.randrange(9)) for _ in range(5)]
                records += [None, *(each for stray in strays for each in (stray, None))]
                records += rng.choices([*GLOBALS, ("Database", "DROP dir 1663/5")], k=1)
    text, settings = text_of(records), server("18.1", buffers=BUFFERS)
    expected = check_first_replay(wal_of(text, reduce=False), settings)
    assert expected.rejections
    assert results(check_first_replay(wal_of(text), settings)) == results(expected)


def test_a_gap_at_every_record_leaves_a_short_history():
    filtered = [each for block in range(2000) for each in (insert(1, block), None)]
    wal = wal_of(text_of([create(1), *filtered, drop(1)]))
    assert max(map(len, wal.histories.values())) < 15
    assert max(map(len, block_histories.read_for_restarts(wal).owners)) < 15


def design_that_caches_zero(tmp_path, hook):
    path = tmp_path / "careless.toml"
    path.write_text(f'summary = "Trusts a zero"\n[[{hook}]]\ndo = "cache-zero"\n')
    return str(path)


def test_a_page_below_the_highest_can_be_the_stale_one(tmp_path):
    records = [create(1), image(1, 5), image(1, 3), truncate(1, 4), drop(1)]
    assert hazards_of(records, design=design_that_caches_zero(tmp_path, "on_drop")) == [
        ("base/5/1", 6, "NoStaleBuffer"),
        ("base/5/1", 6, "NoStaleDirtyBuffer"),
    ]


def test_a_repeated_reference_can_be_the_one_that_fails(tmp_path):
    design = design_that_caches_zero(tmp_path, "on_reference")
    hazards = hazards_of([create(1), image(1, 0), image(1, 0)], design=design)
    assert hazards == [("base/5/1", 4, "NoMidFileExtension")]


def test_a_pipe_that_would_need_a_second_reading_is_not_called_safe():
    text = text_of([STANDBY_RECORD, *READ_BEHIND_AN_IMAGE])
    status, result = run_json("trace", "-", "--pg", "18.1", stdin=text)
    [hazard] = result["hazards"]
    assert (status, hazard["relation"]) == (1, "base/5/1")
    assert "Save the dump as a file" in hazard["consequence"]


def test_a_history_too_long_to_check_whole_is_not_called_safe(monkeypatch):
    monkeypatch.setattr(histories, "LONGEST_WHOLE_HISTORY", 4)
    wal = wal_of(text_of([STANDBY_RECORD, *READ_BEHIND_AN_IMAGE]))
    [hazard] = check_first_replay(wal, server("18.1")).hazards
    assert not hazard.confirmed
    assert "shorter range" in hazard.consequence
