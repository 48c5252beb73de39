"""Each test holds several cases, as different relations of one dump, to share a run of TLC."""

import pytest
from trace_support import (
    CHECKPOINT,
    STANDBY_RECORD,
    analysed,
    create,
    drop,
    hint,
    image,
    initialise,
    insert,
    paths,
    read,
    split,
    truncate,
)


def test_paths_of_single_relations():
    cases = [
        ("full", [create(1), drop(1)]),
        ("fast", [create(2), initialise(2, 0), drop(2)]),
        ("fast", [create(3), initialise(3, 62), drop(3)]),
        ("full", [create(4), initialise(4, 63), drop(4)]),
        # The insert may have added three FSM blocks.
        ("unknown", [create(5), initialise(5, 60), insert(5, 60), drop(5)]),
        ("full", [create(6, "_init"), drop(6)]),
        ("unknown", [image(7, 0), drop(7)]),
        ("full", [image(8, 70), drop(8)]),
        ("fast", [create(9), initialise(9, 3), truncate(9, 1)]),
        # The target is above the size, and the subtraction is unsigned.
        ("full", [create(10), initialise(10, 0), truncate(10, 2)]),
        ("full", [create(11), initialise(11, 0), CHECKPOINT, drop(11)]),
        ("fast", [create(12), initialise(12, 0), CHECKPOINT, image(12, 0), drop(12)]),
        # The prefetcher may have found the buffer, so that nothing measures the file.
        ("unknown", [create(13), initialise(13, 0), CHECKPOINT, read(13, 0), drop(13)]),
        ("unknown", [create(16), initialise(16, 0), CHECKPOINT, hint(16, 0), drop(16)]),
        ("full", [drop(14)]),
        # An unlogged index that is rolled back may never have had a file here.
        ("unknown", [drop(15, verb="ABORT")]),
    ]
    analysis = analysed([STANDBY_RECORD, *(record for _, records in cases for record in records)])
    assert analysis.verdict == "accepted"
    assert paths(analysis) == [path for path, _ in cases]
    assert not analysis.hazards


def test_one_decision_for_a_whole_record():
    written = [record for n in range(1, 9) for record in (create(n), initialise(n, 20))]
    drops = [drop(1, 2, 3), drop(4, 5, 6, 7), create(9), drop(8, 9)]
    analysis = analysed([STANDBY_RECORD, *written, *drops])
    assert paths(analysis) == ["fast", "full", "full"]
    assert [decision.causes for decision in analysis.decisions] == [
        (),
        ("over-the-threshold",),
        ("never-written",),
    ]
    assert "base/5/9" in analysis.decisions[2].reason


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"pg": "13"}, ["full", "full"]),
        ({"pg": "17.6"}, ["full", "fast"]),
        ({"pg": "17.7"}, ["full", "full"]),
        ({"design": "zero-on-create"}, ["fast", "full"]),
        ({"design": "measure-on-drop"}, ["fast", "fast"]),
    ],
)
def test_release_and_design_decide(settings, expected):
    records = [STANDBY_RECORD, create(1), drop(1), create(2), initialise(2, 0), CHECKPOINT, drop(2)]
    assert paths(analysed(records, **settings)) == expected


@pytest.mark.parametrize(("pg", "path"), [("15.10", "full"), ("15.11", "fast")])
def test_a_truncation_measures_the_file_only_in_later_releases(pg, path):
    forget = "Tablespace", "DROP 77"
    records = [STANDBY_RECORD, create(1), initialise(1, 0), forget, truncate(1, 0)]
    assert paths(analysed(records, pg=pg)) == [path]


def test_each_rule_rejects():
    copy = "Database", "CREATE_FILE_COPY copy dir 1663/1 to 1663/5"
    cases = {
        "base/5/1": ("NoUseAfterDrop", [drop(1), image(1, 0)]),
        "base/5/2": ("NoUseAfterDrop", [drop(2), truncate(2, 0)]),
        "base/5/3": ("NoCreateInUse", [read(3, 0), create(3)]),
        "base/5/4": ("NoCreateInUse", [image(4, 0, "vm"), create(4, "_vm")]),
        "base/5/5": ("NoReadBeforeWrite", [create(5), read(5, 0)]),
        "base/5/6": ("NoReadPastEnd", [truncate(6, 2), read(6, 1), read(6, 2)]),
        "base/5/7": ("NoCopyOntoUse", [read(7, 0), copy]),
    }
    analysis = analysed([STANDBY_RECORD, *(r for _, records in cases.values() for r in records)])
    assert analysis.verdict == "rejected"
    assert {item.relation: item.rule for item in analysis.rejections} == {
        relation: rule for relation, (rule, _) in cases.items()
    }


def test_what_a_primary_does_write_is_accepted():
    database_drop = "Database", "DROP dir 1663/5"
    copy = "Database", "CREATE_FILE_COPY copy dir 1663/1 to 1663/5"
    records = [
        *(STANDBY_RECORD, create(1), drop(1), create(1), initialise(1, 0), read(1, 0)),
        *(truncate(2, 0), initialise(2, 3), read(2, 3)),
        *(truncate(3, 0, flags=2), read(3, 9)),
        *(create(5), split(5, 0), split(5, 1), read(5, 1), split(5, 2)),
        *(read(4, 0), database_drop, copy, read(4, 7)),
    ]
    assert analysed(records).verdict == "accepted"


def test_a_reference_into_a_dropped_database_is_rejected():
    analysis = analysed([STANDBY_RECORD, ("Database", "DROP dir 1663/5"), read(1, 0)])
    assert [item.rule for item in analysis.rejections] == ["NoUseAfterDrop"]


def test_without_a_sign_of_wal_level_a_new_file_may_fill_unlogged():
    analysis = analysed([create(1), read(1, 4), drop(1)])
    assert (analysis.verdict, paths(analysis)) == ("accepted", ["unknown"])


def test_an_unlogged_relation_has_only_its_init_fork_at_any_wal_level():
    index = [create(1, "_init"), image(1, 0, "init"), drop(1)]
    # A copy of an init fork is not logged, so only a design that measures it could tell its size.
    copied = [create(2, "_init"), drop(2)]
    assert paths(analysed([*index, *copied])) == ["fast", "full"]
    assert paths(analysed([*index, *copied], design="measure-on-drop")) == ["fast", "unknown"]


@pytest.mark.parametrize("between", [None, ("custom130", "UNKNOWN (10) ")])
def test_a_gap_or_an_unknown_record_makes_unknown_what_it_could_affect(between):
    before = [STANDBY_RECORD, create(1), drop(1), create(2), create(3), drop(3)]
    analysis = analysed([*before, between, drop(2), image(3, 0), create(4), drop(4)])
    assert (analysis.verdict, paths(analysis)) == ("partial", ["full", "full", "unknown", "full"])


@pytest.mark.parametrize(
    ("pg", "expected"), [("18.1", ["NoStaleBuffer", "NoStaleDirtyBuffer"]), ("18.2", [])]
)
def test_a_hazard_does_not_reject(pg, expected):
    # The primary extended the file further than it logged, and then truncated to that size.
    records = [STANDBY_RECORD, create(1), truncate(1, 1), image(1, 0), CHECKPOINT, truncate(1, 0)]
    analysis = analysed(records, pg=pg)
    assert analysis.verdict == "accepted"
    assert [hazard.property for hazard in analysis.hazards] == expected
