"""The short histories in which restarts are tried must show the hazards of the whole ones."""

import random
from dataclasses import replace

import pytest
from trace_support import (
    STANDBY_RECORD,
    checkpoint,
    create,
    drop,
    image,
    initialise,
    insert,
    read,
    searched,
    server,
    text_of,
    truncate,
    wal_of,
)

from pg_dropcheck.trace import validation
from pg_dropcheck.trace.block_histories import (
    RestartHistories,
    directory_entries,
    read_for_restarts,
    with_checkpoints,
    with_distances,
)
from pg_dropcheck.trace.entries import Entry, Place, Placed, entries_of
from pg_dropcheck.trace.hazards import hazard_in
from pg_dropcheck.trace.restarts import search_restarts

BUFFERS = 320  # a threshold of 10 blocks
CHECKPOINT_BEGINS, CHECKPOINT_ENDS = "begins", "ends"


def life(number, rng):
    """A table that shrinks in steps, with runs of references and checkpoints between them."""
    is_new = rng.random() < 0.3
    size = rng.randrange(5, 8)
    if is_new:
        yield create(number)
        yield from (initialise(number, block) for block in range(size))
    while size:
        size = rng.choice([size - 1, size // 2])
        yield truncate(number, size, flags=1)
        for _ in range(rng.randrange(2, 6) if size else 0):
            yield rng.choice([image, image, read])(number, rng.randrange(size))
            if rng.random() < 0.25:
                yield rng.choice([CHECKPOINT_BEGINS, CHECKPOINT_ENDS, CHECKPOINT_ENDS])
        size = size if rng.random() < 0.8 else 0
    yield drop(number)


def growth(number, rng, intervals):
    """A table that is cut, and is updated or grows through many checkpoints before its next cut."""
    size, first_touch = rng.randrange(3, 6), rng.choice([image, image, image, read])
    if rng.random() < 0.2:
        yield create(number)
        yield from (initialise(number, block) for block in range(size))
    yield truncate(number, size, flags=1)
    grows_from = rng.randrange(intervals - 8, intervals)
    for interval in range(intervals):
        records = [first_touch(number, rng.choice([size - 1, rng.randrange(size)]))]
        if rng.random() < 0.2:
            records.append(rng.choice([image(number, 0, "vm"), ("Database", "DROP dir 1663/9")]))
        if interval >= grows_from:
            records.append(initialise(number, size))
            size += 1
            if rng.random() < 0.4:
                records.append(read(number, size - 1))
        records.insert(rng.randrange(len(records) + 1), CHECKPOINT_ENDS)
        yield from (CHECKPOINT_BEGINS, *records)
    yield CHECKPOINT_ENDS
    if rng.random() < 0.25:
        yield drop(number)
    else:
        yield truncate(number, rng.choice([0, 0, 1, size - 3]), flags=1)


def moves(rng):
    """Databases are copied, and some lose their source, with checkpoints around."""
    for database in range(20, 24):
        copy = "Database", f"CREATE_FILE_COPY copy dir 1663/{database} to 77/{database}"
        source = database if rng.random() < 0.75 else 9
        for record in (copy, ("Database", f"DROP dir 1663/{source}")):
            yield from rng.choices([CHECKPOINT_BEGINS, CHECKPOINT_ENDS], k=rng.randrange(4))
            yield record


def random_wal(lives):
    records, redo = [STANDBY_RECORD], None
    for each in lives:
        for record in each:
            if record in (CHECKPOINT_BEGINS, CHECKPOINT_ENDS):
                redo = redo or len(records)
            if record == CHECKPOINT_ENDS:
                records.append(checkpoint(redo))
                redo = None
            elif record != CHECKPOINT_BEGINS:
                records.append(record)
    return text_of(records)


def with_redo_points(history, checkpoints):
    points = [Placed(Place(0, redo), Entry("redo-point")) for redo, _ in checkpoints]
    return with_distances(sorted([*points, *history], key=lambda placed: placed.place.lsn))


def whole_search(text, settings):
    """Every record, every redo point and every block."""
    wal = wal_of(text, reduce=False)
    checkpoints = wal.inventory.checkpoints
    histories = [
        *((rel.path, with_redo_points(own, checkpoints)) for rel, own in wal.histories.items()),
        *((name, with_checkpoints(own, checkpoints)) for name, own in directory_entries(wal)),
    ]
    owners = {}
    for name, history in histories:
        owners.setdefault(entries_of(history), []).append((name, history.copy))
    whole = RestartHistories(owners, len(checkpoints), len(wal.histories), ())
    return search_restarts(wal, whole, settings, fixes=False).hazards


def assert_same_hazards(text, **settings):
    expected, search = whole_search(text, server(**settings)), searched(text, **settings)
    assert expected
    assert not search.cut_short
    assert list(map(harm, search.hazards)) == list(map(harm, expected))


def harm(hazard):
    """Several stops may lead to one hazard, and any of them will do."""
    return replace(hazard, restart=None)


@pytest.mark.parametrize(
    ("seed", "pg", "design", "mode"),
    [
        (1, "18.1", "stock", "standby"),
        pytest.param(2, "18.1", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(3, "18.1", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(1, "18.6", "zero-on-create-unguarded", "standby", marks=pytest.mark.slow),
        pytest.param(1, "18.1", "stock", "crash", marks=pytest.mark.slow),
    ],
)
def test_histories_of_blocks_and_whole_histories_agree(seed, pg, design, mode):
    rng = random.Random(seed)
    text = random_wal([life(1, rng), life(2, rng)])
    assert_same_hazards(text, pg=pg, design=design, buffers=BUFFERS, mode=mode)


@pytest.mark.parametrize("mode", ["standby", "crash"])
def test_a_copy_needs_only_the_first_checkpoint_after_each_of_its_records(mode):
    assert_same_hazards(random_wal([moves(random.Random(1))]), mode=mode)


@pytest.mark.parametrize(
    ("seed", "pg", "design", "mode"),
    [
        (1, "18.1", "stock", "standby"),
        (4, "18.6", "zero-on-create-unguarded", "crash"),
        pytest.param(2, "18.1", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(3, "18.6", "zero-on-create-unguarded", "standby", marks=pytest.mark.slow),
        pytest.param(1, "18.1", "stock", "crash", marks=pytest.mark.slow),
    ],
)
def test_the_stops_that_rounds_leave_out_have_no_hazard_of_their_own(
    seed, pg, design, mode, monkeypatch
):
    rng = random.Random(seed)
    text = random_wal([life(1, rng), life(2, rng), moves(rng)])

    def harms(longest_short_history):
        monkeypatch.setattr(validation, "LONGEST_SHORT_HISTORY", longest_short_history)
        hazards = searched(text, pg=pg, design=design, buffers=BUFFERS, mode=mode).hazards
        return [harm(each) for each in hazards if "order" not in each.rests_on]

    assert harms(0) == harms(10**6) != []


def harms_by_block(histories, wal, settings):
    """Where an error comes first depends on the stop, so only a stale buffer has a place."""
    found = validation.validate(
        map(entries_of, histories.values()), settings, validation.constants_for(wal, "screen")
    )
    assert not any(each.broken_rules for each in found.values())

    def harms(history):
        for violation in found[entries_of(history)].violations:
            hazard = hazard_in(history, violation, "")
            place = hazard.place if "Stale" in hazard.property else None
            yield hazard.property, hazard.consequence, hazard.known, place

    return {block: set(harms(history)) for block, history in histories.items()}


def assert_same_harms(text, settings):
    """The chosen blocks, in their thinned histories, against all removed ones in the whole WAL."""
    wal = wal_of(text, reduce=False)
    [own] = wal.histories.values()
    whole = with_redo_points(own, wal.inventory.checkpoints)
    chosen = {
        entries[0][1:3]: make()
        for entries, [(_, make)] in read_for_restarts(wal_of(text)).owners.items()
    }
    lowest = min(e.block for _, e in own if e.kind in ("truncate", "drop"))
    blocks = chosen.keys() | {
        (e.fork, e.block) for _, e in own if e.kind == "reference" and e.block >= lowest
    }
    watching = {block: [Placed(Place(0, 0), Entry("watch", *block)), *whole] for block in blocks}
    assert any(len(history) < len(whole) for history in chosen.values())
    found, expected = (harms_by_block(each, wal, settings) for each in (chosen, watching))
    assert set().union(*found.values()) == set().union(*expected.values()) != set()
    assert found == {block: expected[block] for block in found}


# Their harm depends on what comes between two checkpoints, and in which order.
CARELESS = {
    "at-a-map": '[[on_reference]]\nwhen = ["vm"]\nforks = ["main"]\n{step}',
    "at-a-removal": "[[on_truncate]]\n{step}[[on_drop]]\n{step}",
}


@pytest.mark.parametrize(
    ("seed", "pg", "design", "mode"),
    [
        (126, "16.4", "stock", "standby"),
        (117, "16.4", "zero-on-create-unguarded", "standby"),
        (123, "18.1", "at-a-removal", "standby"),
        (125, "18.1", "at-a-map", "crash"),
        pytest.param(112, "16.4", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(133, "16.4", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(135, "15.15", "stock", "standby", marks=pytest.mark.slow),
        pytest.param(116, "18.1", "at-a-removal", "standby", marks=pytest.mark.slow),
        pytest.param(124, "16.4", "zero-on-create-unguarded", "standby", marks=pytest.mark.slow),
    ],
)
def test_thinned_intervals_have_the_harms_of_all(seed, pg, design, mode, tmp_path):
    if steps := CARELESS.get(design):
        design = tmp_path / "careless.toml"
        step = 'if = "uncached"\ndo = "cache-zero"\n'
        design.write_text('summary = "Careless"\n' + steps.format(step=step))
    text = random_wal([growth(1, random.Random(seed), intervals=20)])
    assert_same_harms(text, server(pg, str(design), BUFFERS, mode))


def scattered(rng):
    """Before 17.7 a wrong size lasts until a database is dropped, so only the blocks that are
    written before that come to harm. Here they need not be the lowest or the highest."""
    records = [image(1, block) for block in rng.sample(range(2, 9), 7)]
    records.insert(rng.randrange(1, 3), ("Database", "DROP dir 1663/9"))
    yield truncate(1, 10, flags=1)
    for record in (image(1, 0, "vm"), *records, image(1, 0, "vm")):
        yield from (CHECKPOINT_ENDS, record)
    yield from (CHECKPOINT_ENDS, image(1, 0, "vm"), CHECKPOINT_ENDS, truncate(1, 0, flags=1))


@pytest.mark.parametrize("seed", [5, *(pytest.param(n, marks=pytest.mark.slow) for n in range(4))])
def test_blocks_are_not_alike_if_other_records_come_between_them(seed):
    assert_same_harms(random_wal([scattered(random.Random(seed))]), server("16.4", buffers=BUFFERS))


def appended(intervals, rng):
    """With full-page images. Inserts go on during each checkpoint, and a vacuum cuts half."""
    yield from (create(1), initialise(1, 0))
    size = 1
    for _ in range(intervals):
        records = [image(1, size - 1), insert(1, size - 1)]
        for block in range(size, size := size + rng.randrange(1, 4)):
            records += [initialise(1, block), insert(1, block)]
        if rng.random() < 0.2:
            records.append(image(1, 0, "vm"))
        records.insert(rng.randrange(len(records) + 1), CHECKPOINT_ENDS)
        yield from (CHECKPOINT_BEGINS, *records)
    yield from (CHECKPOINT_ENDS, truncate(1, size // 2), drop(1))


def test_more_checkpoints_of_a_growing_table_give_tlc_no_more_to_do():
    def work(intervals):
        histories = read_for_restarts(wal_of(random_wal([appended(intervals, random.Random(1))])))
        assert not histories.cut_short
        return sum(map(len, histories.owners))

    assert work(1000) < 1.5 * work(100)


@pytest.mark.parametrize("seed", range(5))
def test_thinning_leaves_each_read_the_write_that_gave_it_a_page(seed):
    """Otherwise a replay from its redo point would end in a PANIC that no real one has."""
    text = random_wal([appended(40, random.Random(seed))])
    for history in read_for_restarts(wal_of(text)).owners:
        written = set()
        for entry in (each for each in history if each.fork != "vm"):
            if entry.kind == "redo-point":
                written.clear()
            elif entry.how in ("image", "init"):
                written.add(entry.block)
            elif entry.how == "read" and entry.block == history[0].block:
                assert entry.block in written
            elif entry.how == "read":
                assert entry.block <= max(written, default=-1)


@pytest.mark.parametrize(
    ("pg", "design", "mode"),
    [
        ("18.1", "stock", "standby"),
        ("18.6", "zero-on-create", "standby"),
        ("18.6", "zero-on-create-unguarded", "crash"),
    ],
)
def test_screening_passes_no_history_that_has_a_hazard(pg, design, mode):
    rng = random.Random(4)
    empty = [create(3), CHECKPOINT_ENDS, drop(3)]
    wal = wal_of(random_wal([life(1, rng), life(2, rng), empty, moves(rng)]))
    histories, settings = read_for_restarts(wal).owners, server(pg, design, BUFFERS, mode)

    def harmful(source):
        found = validation.validate(histories, settings, validation.constants_for(wal, source))
        return {history for history, each in found.items() if each.violations}

    assert set() < harmful("any-start") <= harmful("screen") < set(histories)
