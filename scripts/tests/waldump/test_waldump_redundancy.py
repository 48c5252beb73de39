"""Taking records in runs must change nothing that `trace` takes from a dump."""

import re
from itertools import pairwise
from operator import attrgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from waldump_text import REAL_DUMPS, TIME, line, ref

from corpus import corpus_params
from pg_dropcheck.trace.global_entries import AllGlobalEntries
from pg_dropcheck.trace.histories import HistoryBuilder
from pg_dropcheck.trace.inventory import Inventory
from pg_dropcheck.waldump import Dump, InMemory, Record, RedundancyFilter, RelFile, read_dump
from waldump import text_of_19


def taken_from(source, read):
    """All that is made of a dump, and how many of its records were decoded."""
    dump, inventory = read_dump(source), Inventory()
    reduced, whole = HistoryBuilder(), HistoryBuilder(attrgetter("rows"), AllGlobalEntries())
    decoded = 0
    for item in read(dump):
        inventory.add(item, dump)
        reduced.add(item)
        whole.add(item)
        decoded += isinstance(item, Record)
    counts = dump.record_count, dump.repeat_count, dump.gaps, dump.unreadable, dump.damaged_lines
    shown = dump.versions, dump.time_span, dump.has_standby_records, dump.wal_level_minimal
    return (inventory, dict(reduced.finish()), dict(whole.finish()), counts, shown), decoded


def assert_same(source):
    expected, every = taken_from(source, iter)
    found, some = taken_from(source, Dump.in_runs)
    assert found == expected
    return some, every


@pytest.mark.parametrize("name", ["12", "15", "18"])
def test_real_dumps_lose_only_what_says_nothing_new(name):
    some, every = assert_same(REAL_DUMPS / f"{name}-vacuum-drop.waldump")
    assert some < every


def has_records(path):
    return path.read_bytes().startswith(b"rmgr: ")


@pytest.mark.parametrize("path", corpus_params("**/*.waldump", has_records))
def test_the_corpus_loses_nothing(path):
    assert_same(path)


blocks, flags, images = st.integers(0, 3), st.integers(0, 3), st.sampled_from(["", "", " FPW"])
numbers = st.sampled_from([7, 100, 9_999_999, 12_345_678, 123_456_789, 2**32 - 1])
directories = st.sampled_from(["base/5", "base/15", "global", "pg_tblspc/77/PG_18_202506291/5"])
paths = st.builds("{}/{}".format, directories, numbers)
records = st.one_of(
    st.builds(
        lambda f, b, i: ("Heap", f"INSERT off: {b}, flags: 0x0{f}{ref(0, b, i)}"),
        flags,
        blocks,
        images,
    ),
    st.builds(
        lambda f, a, b, i: ("Heap", f"UPDATE old_off: 1, flags: 0x0{f}{ref(0, a)}{ref(1, b, i)}"),
        flags,
        blocks,
        blocks,
        images,
    ),
    st.builds(
        lambda b, size: ("Heap", f"INSERT+INIT off: 1, flags: 0x00{ref(0, b)}", size),
        blocks,
        st.sampled_from([80, 8000]),
    ),
    st.builds(
        lambda n, b: ("Heap2", f"PRUNE_VACUUM_SCAN nplans: 1, ndead: {n}{ref(0, b)}"), flags, blocks
    ),
    st.builds(text_of_19.prune, blocks, vm=st.sampled_from(["", text_of_19.VM])),
    st.builds(text_of_19.copy_freeze, blocks),
    st.builds(
        lambda s, size: ("Transaction", f"COMMIT {TIME.replace(':30', f':3{s}')}", size),
        blocks,
        st.sampled_from([34, 34, 340]),
    ),
    st.builds(
        lambda d, f, n, b: ("XLOG", f"FPI , blkref #0: rel {d}/{n}{f} blk {b} FPW"),
        st.sampled_from(["1663/5", "1663/15", "1663/4000000005", "3000000005/5", "4000000005/5"]),
        st.sampled_from(["", " fork vm"]),
        numbers,
        numbers,
    ),
    st.builds(
        lambda path, f: ("Storage", f"CREATE {path}{f}"), paths, st.sampled_from(["", "_init"])
    ),
    st.builds(
        lambda verb, files, more: ("Transaction", f"{verb}{TIME}; rels: {' '.join(files)}{more}"),
        st.sampled_from(["COMMIT ", "ABORT ", "COMMIT_PREPARED 712: "]),
        st.lists(paths, min_size=1, max_size=3),
        st.sampled_from(["", "; dropped stats: 2/5/100; inval msgs: catcache 57"]),
    ),
    st.sampled_from(
        [
            ("Storage", "TRUNCATE base/5/100 to 1 blocks flags 7"),
            ("Storage", "CREATE base/5/7"),
            ("Transaction", f"COMMIT {TIME}; rels: base/5/100"),
            ("Tablespace", "DROP 77"),
            ("XLOG", "RESTORE_POINT name"),
        ]
    ),
)
DAMAGE = [
    lambda text: "",
    lambda text: text + text,
    lambda text: text + "\n",
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace(", blkref #1", "\n, blkref #1"),
    lambda text: text.replace(" FPW", ""),
    lambda text: text.replace("\n", " ...\n"),
    lambda text: text.replace("\n", "\n; rels: base/5/100\n"),
    lambda text: re.sub(r", (blkref #\d: rel \S+)", r"\n\t\1 fork main", text),
    lambda text: text[:120] + "\n",
    lambda text: re.sub(r"(/\d)(\d+ blk)", r"\1,\2", text),
    lambda text: re.sub(r"(blk \d)(\d)", r"\1 \2", text),
    lambda text: text.replace("lsn: 1/00", "lsn: 1/0x"),
    lambda text: re.sub(r"(blk \d+)", r"\1 ", text),
    lambda text: text.replace("34/  ", "34/", 1).replace("tx: ", "tx:   "),
    lambda text: re.sub(r"blk \d+", "blk 12345678901", text),
    lambda text: re.sub(r"(?<=/)\d+(?= blk|$)", "", text),
]


def renumbered(text, data):
    return re.sub(r"(?<=/)\d++(?!/)|(?<=blk )\d+", lambda _: str(data.draw(numbers)), text)


@given(st.lists(records, min_size=1, max_size=5), st.data())
def test_repeated_and_damaged_lines_are_read_alike(few, data):
    chosen = data.draw(st.lists(st.sampled_from(few) | records, min_size=8, max_size=40))
    chosen += [(rmgr, renumbered(text, data), *length) for rmgr, text, *length in chosen]
    lines = [line(i, *record) for i, record in enumerate([("XLOG", "NEXTOID 1"), *chosen])]
    for index in data.draw(st.lists(st.integers(1, len(chosen)), max_size=3)):
        lines[index] = data.draw(st.sampled_from(DAMAGE))(lines[index])
    assert_same(InMemory("text", "".join(lines).encode()))


@pytest.mark.parametrize("indent", range(5))
def test_a_missing_record_is_noticed_wherever_the_lsns_stand(indent):
    # 0x40 apart from the one before it, the missing record differs only in its last digits.
    lsns = sorted([*range(0x1000, 0x9000, 0x100), 0x5040])
    text = "".join(
        " " * indent
        + re.sub(r"lsn: \S+", f"lsn: 0/{lsn:08X},", line(1, "XLOG", "NEXTOID 1", prev=prev))
        for prev, lsn in pairwise(lsns)
        if lsn != 0x5040
    )
    dump = read_dump(InMemory("text", text.encode()))
    list(dump.through(RedundancyFilter()))
    assert [gap.prev for gap in dump.gaps] == [0x5040]


def test_records_that_only_set_vm_bits_are_counted():
    text = "".join(line(i, *text_of_19.prune(7)) for i in range(100))
    assert assert_same(InMemory("text", text.encode()))[0] < 10


def test_a_run_longer_than_one_pass_is_counted_whole():
    text = "".join(line(i, "Heap", f"INSERT off: 1, flags: 0x00{ref(0)}") for i in range(30_000))
    some, every = assert_same(InMemory("text", text.encode()))
    assert some < 50
    assert every == 30_000


def test_relations_that_come_and_go_need_no_decoding():
    def life(n):
        yield "Storage", f"CREATE base/5/{n}"
        yield "XLOG", f"FPI , blkref #0: rel 1663/5/{n} blk {n % 3} FPW"
        yield "Transaction", f"COMMIT {TIME}; rels: base/5/{n} base/5/{n + n % 2}"

    records = [record for n in range(1, 1000) for record in life(n)]
    text = "".join(line(i, *record) for i, record in enumerate(records))
    assert assert_same(InMemory("text", text.encode()))[0] < 10


def test_a_repeat_is_held_to_a_record_that_was_not_decoded():
    lines = [line(i, "Storage", f"CREATE base/5/{i}") for i in range(20)]
    for repeat, unreadable in ((lines[10], 0), (line(10, "Storage", "CREATE base/5/11"), 1)):
        dump = read_dump(InMemory("text", "".join([*lines, repeat]).encode()))
        list(dump.in_runs())
        assert (dump.repeat_count, dump.unreadable_count) == (1, unreadable)


@pytest.mark.parametrize("name", ["12", "18"])
def test_a_filter_lets_through_all_that_the_reduction_keeps(name):
    path = REAL_DUMPS / f"{name}-vacuum-drop.waldump"
    every, some = list(read_dump(path)), list(read_dump(path).through(RedundancyFilter()))
    assert set(some) < set(every)
    histories = []
    for records in (every, some):
        builder = HistoryBuilder()
        for record in records:
            builder.add(record)
        histories.append(dict(builder.finish()))
    assert histories[0] == histories[1]


def test_a_filter_lets_through_every_reference_to_what_it_keeps():
    text = "".join(
        line(i, "XLOG", f"FPI , blkref #0: rel 1663/5/{i % 3} blk 0 FPW") for i in range(300)
    )
    keep = RedundancyFilter(keep={RelFile(1663, 5, 1)})
    lines = {record.line for record in read_dump(InMemory("text", text.encode())).through(keep)}
    assert set(range(2, 301, 3)) <= lines
    assert len(lines) < 110
