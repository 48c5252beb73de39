"""Options, output and exit statuses that commands share."""

import json
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from threading import Event, Thread
from typing import Annotated, Any

import typer

from pg_dropcheck.errors import InputError

FINDING = 1
BROKEN = 2
REPLAY_STATUS = {"not-reproduced": 0, "reproduced": FINDING, "unrealizable": BROKEN}
_LONGEST_INDENTED_LIST = 1000

DesignOption = Annotated[
    str | None,
    typer.Option("--design", help="stock, a built-in design, or your .toml or .tla file."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
JunitOption = Annotated[Path | None, typer.Option("--junit", help="Also write JUnit XML here.")]


def refuse_bad_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < 1e7:
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout:g}.")


def refuse_two_servers(pg: str | None, bindir: Path | None) -> None:
    if pg is not None and bindir is not None:
        raise InputError("Give either --pg or --bindir, not both.")


def print_json(document: dict[str, Any]) -> None:
    """A value may be an iterator in place of a list, which then need not be in memory at once."""
    separator = "{"
    for key, value in document.items():
        sys.stdout.write(f"{separator}\n  {json.dumps(key)}: ")
        for piece in _json_text(value):
            sys.stdout.write(piece)
        separator = ","
    print("\n}")


def _json_text(value: object) -> Iterator[str]:
    """Indenting is slow, so each item of a long list has a single line."""
    if isinstance(value, list | Iterator):
        rest = iter(value)
        value = list(islice(rest, _LONGEST_INDENTED_LIST + 1))
        if len(value) > _LONGEST_INDENTED_LIST:
            items = map(json.JSONEncoder(check_circular=False).encode, chain(value, rest))
            yield f"[\n    {next(items)}"
            while lines := ",\n    ".join(islice(items, _LONGEST_INDENTED_LIST)):
                yield f",\n    {lines}"
            yield "\n  ]"
            return
    yield json.dumps(value, indent=2).replace("\n", "\n  ")


def note(message: str) -> None:
    sys.stderr.write(f"{message}\n")


@contextmanager
def status_line(interval: float | None = None) -> Iterator[Callable[[str], None]]:
    """Gives a function that says what is going on. A terminal shows that at once, and a file or
    pipe gets a line every `interval` seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda message: status.update(Text(message))
    elif interval is None:
        yield lambda _: None
    else:
        with _noted_every(interval) as show:
            yield show


@contextmanager
def _noted_every(interval: float) -> Iterator[Callable[[str], None]]:
    latest, finished, started = deque(["reading"], maxlen=1), Event(), time.monotonic()

    def repeat() -> None:
        while not finished.wait(interval):
            note(f"{time.monotonic() - started:.0f} s: {latest[0]}")

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield latest.append
    finally:
        finished.set()
        thread.join()
