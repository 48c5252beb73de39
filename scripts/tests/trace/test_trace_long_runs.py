"""Limits, progress, and ways to stop."""

import os
import pty
import re
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from trace_support import REAL_DUMP, STANDBY_RECORD, create, drop, initialise, text_of, wal_of

from command import COMMAND, ROOT, run_json
from pg_dropcheck.errors import InputError
from pg_dropcheck.tlc.cache import VARIABLE
from pg_dropcheck.trace import histories
from pg_dropcheck.waldump import format_lsn
from waldump.waldump_text import lsn_of

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "scripts"), "TERM": "xterm", VARIABLE: "0"}


def tables(sizes):
    lives = ((create(n), initialise(n, size), drop(n)) for n, size in enumerate(sizes, 1))
    return text_of([STANDBY_RECORD, *(record for life in lives for record in life)])


def test_too_many_distinct_histories_stop_the_reading_and_name_its_range(monkeypatch):
    monkeypatch.setattr(histories, "MOST_HISTORIES", 10)
    assert len(wal_of(tables([0] * 100)).histories) == 100
    covered = f"from {format_lsn(lsn_of(0))} to {format_lsn(lsn_of(33))}"
    with pytest.raises(InputError, match=f"limit of 10 .*{covered}"):
        wal_of(tables(range(100)))


def test_a_long_list_is_whole_json():
    status, result = run_json("trace", "-", stdin=tables([0] * 2500))
    assert status == 0
    assert [each["relations"] for each in result["drops"]] == [
        [f"base/5/{n}"] for n in range(1, 2501)
    ]
    assert len(result["dropped_files"]) == 2500


def test_a_terminal_sees_progress():
    screen, terminal = pty.openpty()
    command = [*COMMAND, "trace", REAL_DUMP]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=ENVIRONMENT):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"TLC is validating" in shown


def test_a_pipe_is_told_of_a_long_run():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "trace", "-"], env=ENVIRONMENT, **pipes) as process:
        assert re.fullmatch(rb"\d+ s: reading\n", process.stderr.readline())
        assert process.communicate()[0] == b""


def test_a_closed_pipe_ends_the_run_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "trace", REAL_DUMP], env=ENVIRONMENT, **pipes) as process:
        process.stdout.close()
        assert re.sub(rb"(?m)^\d+ s: .*\n", b"", process.stderr.read()) == b""
    assert process.returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_jvm_and_no_files(tmp_path, number):
    scratch, dump = tmp_path / "scratch", tmp_path / "wal.txt"
    scratch.mkdir()
    dump.write_text(tables(range(3000)))
    with dump.open() as stdin:
        process = psutil.Popen(
            [*COMMAND, "trace", "-", "--restarts"],
            stdin=stdin,
            stderr=subprocess.PIPE,
            env={**ENVIRONMENT, "TMPDIR": str(scratch)},
            # A shell's background job inherits SIGINT as ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    jvms = []
    while not jvms:
        assert process.poll() is None
        time.sleep(0.05)
        with suppress(psutil.Error):
            jvms = [child for child in process.children() if child.name() == "java"]
    process.send_signal(number)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + number
    assert not any(jvm.is_running() for jvm in jvms)
    assert not list(scratch.iterdir())
