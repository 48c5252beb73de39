"""The command line. Each command only wires the stages together."""

import gc
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

import typer

from pg_dropcheck.cli.common import BROKEN, FINDING, note
from pg_dropcheck.cli.streams import replace_streams
from pg_dropcheck.common.signals import termination_as_exit
from pg_dropcheck.errors import DropcheckError

# Each is a function in the module of its name.
COMMANDS = (
    "check",
    "prove",
    "review",
    "trace",
    "replay",
    "record",
    "drift",
    "gate",
    "bench",
    "tools",
)
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_overview)
    for name in names:
        app.command()(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def _overview() -> None:
    """Checks that PostgreSQL's replay of drops and truncations leaves no stale buffers.

    Exit status: 0 all is well, 1 a finding, 2 bad input or a broken tool.
    """


def _run() -> int | str | None:
    """Returns the exit status."""
    # Importing every command would add a good part of a second to each.
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        with termination_as_exit():
            build_app(named or COMMANDS)(prog_name="pg_dropcheck")
    except SystemExit as leaving:
        # Typer turns any closed pipe into status 1, which CI would take for a finding.
        return BROKEN if isinstance(leaving.__context__, BrokenPipeError) else leaving.code
    except DropcheckError as error:
        note(f"pg_dropcheck: {error}")
    except Exception:  # noqa: BLE001
        # Python's own status for a bug is 1 too.
        traceback.print_exc()
    return BROKEN


def main() -> None:
    # Imports and long dumps leave many small objects and few cycles, so collections cost time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    stdout = replace_streams()
    status = _run()
    sys.stdout.flush()
    if stdout.error is not None:
        # Whoever closed a pipe, as `head` does, wants to hear no more.
        if not isinstance(stdout.error, BrokenPipeError):
            note(f"pg_dropcheck: Cannot write to stdout: {stdout.error.strerror}.")
        if status in (None, 0, FINDING):
            status = BROKEN
    # Or Python spends a tenth of a second on collecting what the system is about to free.
    gc.freeze()
    sys.exit(status)
