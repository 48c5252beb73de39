"""`pg_dropcheck trace`."""

import gc
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from pg_dropcheck.cli.common import (
    BROKEN,
    FINDING,
    DesignOption,
    JsonOption,
    JunitOption,
    note,
    print_json,
    status_line,
)
from pg_dropcheck.common.junit import write_junit
from pg_dropcheck.common.output import guard_outputs
from pg_dropcheck.errors import InputError
from pg_dropcheck.model.bounds import Mode
from pg_dropcheck.model.designs import STOCK, find_design
from pg_dropcheck.model.releases import find_release
from pg_dropcheck.recording.saved import is_recording, load_recording
from pg_dropcheck.tlc.cache import reusing_results
from pg_dropcheck.trace import report
from pg_dropcheck.trace.json_report import as_json as json_of
from pg_dropcheck.trace.live_server import read_names, read_settings
from pg_dropcheck.trace.logs import trace_sources
from pg_dropcheck.trace.pipeline import Options, trace_recording
from pg_dropcheck.trace.scan_cost import DEFAULT_NANOSECONDS
from pg_dropcheck.trace.settings import (
    parse_shared_buffers,
)
from pg_dropcheck.waldump import WalDirectory, parse_lsn

_LARGE_BLOCK_BYTES = 16 << 20
_SECONDS_BETWEEN_NOTES = 10
_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


def trace(
    files: Annotated[
        list[str],
        typer.Argument(
            help="Server logs, dumps or pastes (- for stdin), a WAL directory, or one recording."
        ),
    ],
    pg: Annotated[
        str | None, typer.Option(help="The release that replays it. Default: from the input.")
    ] = None,
    design: DesignOption = None,
    shared_buffers: Annotated[
        str | None, typer.Option(help="Of that server. Default: 128MB.")
    ] = None,
    connect: Annotated[
        str | None,
        typer.Option(help="A connection string, to read both of those and the tables' names."),
    ] = None,
    mode: Annotated[Mode, typer.Option()] = Mode.STANDBY,
    restarts: Annotated[
        bool, typer.Option("--restarts", help="Also find what a restart in this WAL could do.")
    ] = False,
    start: Annotated[str | None, typer.Option(help="In a WAL directory: the first LSN.")] = None,
    end: Annotated[str | None, typer.Option(help="In a WAL directory: where to stop.")] = None,
    timeline: Annotated[int | None, typer.Option(min=1, help="In a WAL directory.")] = None,
    bindir: Annotated[Path | None, typer.Option(help="Where its pg_waldump is.")] = None,
    ns_per_buffer: Annotated[
        float, typer.Option(min=0.001, max=1e6, help="What a scan costs, for the estimate.")
    ] = DEFAULT_NANOSECONDS,
    html: Annotated[Path | None, typer.Option(help="Also write one HTML page here.")] = None,
    list_all: Annotated[bool, typer.Option("--all", help="List every drop.")] = False,
    as_json: JsonOption = False,
    junit: JunitOption = None,
) -> None:
    """Say why replay failed, from a server's log, and which drops in WAL scan the buffer pool.

    \b
    pg_dropcheck trace standby.log
    pg_dropcheck trace standby.log wal.txt
    pg_waldump -p pg_wal -s 0/3000028 | pg_dropcheck trace - --shared-buffers 16GB
    pg_dropcheck trace /archive --start 0/3000028 --html scans.html
    pg_dropcheck trace wal.txt.gz --pg 18.1 --restarts
    """
    guard_outputs({"--html": html, "--junit": junit}, inputs=[*files, design, bindir])
    recordings = [name for name in files if is_recording(name)]
    if recordings and (len(files) > 1 or connect is not None):
        raise InputError("A recording is validated alone. Run `trace` once for each.")
    running, buffers = (None, None) if connect is None else read_settings(connect)
    options = Options(
        release=None if pg is None else find_release(pg),
        design=STOCK if design is None else design,
        mode=mode,
        buffers=buffers if shared_buffers is None else parse_shared_buffers(shared_buffers),
        nanoseconds=ns_per_buffer,
        restarts=restarts,
        running=running,
    )
    # Read here too, so that a slip in it does not cost a long read of the dump.
    find_design(options.design, options.release or find_release())

    sources = _sources(files, WalDirectory("", _lsn(start), _lsn(end), timeline, bindir))
    # Once it has freed a large block, malloc keeps the reader's buffers, and maps none anew.
    bytes(_LARGE_BLOCK_BYTES)
    # Each dropped file leaves a few objects, and none of them is in a cycle.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with status_line(_SECONDS_BETWEEN_NOTES) as show, reusing_results():
        if recordings:
            result = trace_recording(load_recording(recordings[0]), options, show)
        else:
            result = trace_sources(sources, options, show)
    if connect is not None:
        result = replace(result, names=read_names(connect, result.files))

    if as_json:
        print_json(json_of(result))
    else:
        print(report.as_text(result, list_all))
    if html:
        from pg_dropcheck.trace.page import write_page

        write_page(html, result)
    if junit:
        write_junit(junit, "pg_dropcheck trace", [report.as_case(result)])
    if result.has_finding:
        raise typer.Exit(FINDING)
    if result.cut_short:
        note("pg_dropcheck: The search of restarts was cut short. Try shorter ranges of WAL.")
        raise typer.Exit(BROKEN)


def _sources(files: list[str], selection: WalDirectory) -> list[str | WalDirectory]:
    directories = {name for name in files if name and Path(name).is_dir()}
    if not directories and selection != WalDirectory(""):
        raise InputError("--start, --end, --timeline and --bindir are for a WAL directory.")
    return [replace(selection, path=name) if name in directories else name for name in files]


def _lsn(text: str | None) -> int | None:
    if text is not None and not re.fullmatch(r"[0-9A-Fa-f]{1,8}/[0-9A-Fa-f]{1,8}", text.strip()):
        raise InputError(f"{text!r} is not an LSN. Write it as 0/3000028.")
    return None if text is None else parse_lsn(text.strip())
