"""Directories of PostgreSQL's programs: any build, or a release installed from conda-forge."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pg_dropcheck.errors import InputError, ToolError
from pg_dropcheck.tools.postgres_cache import ensure_entry, is_complete, postgres_cache
from pg_dropcheck.tools.server_account import server_account

__all__ = ["Installation", "install_release", "installed_releases"]

OLDEST_MAJOR = 12
REQUIRED_PROGRAMS = ("postgres", "initdb", "pg_controldata", "pg_waldump")
CHECKSUMS_BY_DEFAULT_SINCE = 18
REQUIRED_EXTENSIONS = ("pg_buffercache", "pg_prewarm")

_VERSION = re.compile(r"\(PostgreSQL\) (?P<text>(?P<major>\d+)(?:\.(?P<minor>\d+))?[a-z0-9]*)")

_HANDING_OVER = ("call_soon_threadsafe", "_write_to_self")
_CHANNEL = "conda-forge"
_RELEASE = re.compile(r"([1-9][0-9]{0,2})\.(0|[1-9][0-9]{0,2})")


@dataclass(frozen=True)
class Installation:
    bindir: Path
    version: str  # "18.1", "19devel"
    major: int
    minor: int | None  # None before the major version's first release
    programs: frozenset[str]
    extensions: frozenset[str]
    perl_modules: Path | None  # the directory to give `prove -I` for TAP tests
    pg_regress: Path | None  # TAP tests want it in PG_REGRESS

    @classmethod
    def from_bindir(cls, directory: Path | str) -> "Installation":
        """Inspect a build, and refuse it if it lacks anything that a replay needs."""
        bindir = Path(directory).resolve()
        _require_server(bindir)
        _require_access(bindir)
        version = _VERSION.search(_output(bindir / "postgres", "--version"))
        if version is None:
            raise InputError(f"{bindir / 'postgres'} does not report a PostgreSQL version.")
        major = int(version["major"])
        if major < OLDEST_MAJOR:
            raise InputError(
                f"{bindir} holds PostgreSQL {version['text']}; {OLDEST_MAJOR} or later is needed."
            )
        sharedir, pkglibdir = _support_directories(bindir, major)
        tests = pkglibdir / "pgxs" / "src" / "test"
        installation = cls(
            bindir=bindir,
            version=version["text"],
            major=major,
            minor=int(version["minor"]) if version["minor"] else None,
            programs=frozenset(p.name for p in bindir.iterdir() if os.access(p, os.X_OK)),
            extensions=frozenset(p.stem for p in sharedir.glob("extension/*.control")),
            perl_modules=_if_present(tests / "perl"),
            pg_regress=_if_present(tests / "regress" / "pg_regress"),
        )
        installation.require(REQUIRED_PROGRAMS, REQUIRED_EXTENSIONS)
        return installation

    def require(self, programs: Iterable[str] = (), extensions: Iterable[str] = ()) -> None:
        missing = {f"src/bin/{name}": name for name in programs if name not in self.programs}
        missing |= {f"contrib/{name}": name for name in extensions if name not in self.extensions}
        if missing:
            raise InputError(
                f"PostgreSQL {self.version} in {self.bindir} lacks {', '.join(missing.values())}. "
                f"Run `make install` in {', '.join(missing)} of its source tree, or install the "
                "package that has what is missing."
            )

    def program(self, name: str) -> Path:
        self.require(programs=[name])
        return self.bindir / name


def program_environment() -> dict[str, str]:
    """For PostgreSQL's programs: no PG* variable, and messages in English."""
    passed_on = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
    # A build with coverage would write its counters into the tree that it was compiled in.
    fixed = {"LC_ALL": "C", "GCOV_PREFIX": os.devnull, "GCOV_ERROR_FILE": os.devnull}
    return {name: os.environ[name] for name in passed_on if name in os.environ} | fixed


def _require_server(bindir: Path) -> None:
    try:
        if (bindir / "postgres").is_file():
            return
        is_prefix = (bindir / "bin" / "postgres").is_file()
    except OSError as error:
        raise InputError(f"Cannot read {bindir}: {error.strerror}.") from error
    advice = f"Use {bindir / 'bin'}." if is_prefix else "`pg_config --bindir` names one."
    raise InputError(f"{bindir} is not a directory with a postgres program. {advice}")


def _require_access(bindir: Path) -> None:
    account = server_account()
    obstacle = account.first_obstacle((bindir / "postgres").resolve())
    if obstacle is not None:
        raise InputError(
            f"Servers run as the user {account.name}, who cannot use {bindir}: no permission for "
            f"{obstacle}. Copy the installation to a place that all users can read, such as /opt, "
            "or run this as an ordinary user who can read it."
        )


def _support_directories(bindir: Path, major: int) -> tuple[Path, Path]:
    """The installation's sharedir and pkglibdir."""
    if (bindir / "pg_config").is_file():
        sharedir, pkglibdir = (
            Path(_output(bindir / "pg_config", option)) for option in ("--sharedir", "--pkglibdir")
        )
        return sharedir, pkglibdir
    # Some distributions put pg_config in a development package.
    prefix = bindir.parent
    layouts = [
        (prefix / "share", prefix / "lib"),
        (prefix / "share" / "postgresql", prefix / "lib" / "postgresql"),
        (prefix / "share" / "pgsql", prefix / "lib64" / "pgsql"),
        (prefix.parent.parent.parent / "share" / "postgresql" / str(major), prefix / "lib"),
    ]
    return next((pair for pair in layouts if (pair[0] / "postgres.bki").is_file()), layouts[0])


def _if_present(path: Path) -> Path | None:
    return path if path.exists() else None


def _output(program: Path, option: str) -> str:
    try:
        finished = subprocess.run(
            [program, option],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
            check=False,
            cwd="/",
            env=program_environment(),
            **server_account().identity(),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"Cannot run {program}: {error}") from error
    if finished.returncode != 0:
        raise ToolError(f"`{program} {option}` failed: {finished.stderr.strip()}")
    return finished.stdout.strip()


def install_release(release: str, progress: Callable[[str], None] = lambda _: None) -> Installation:
    """The release named like "18.1". Only the first call for it uses the network."""
    parsed = _RELEASE.fullmatch(release)
    if parsed is None:
        raise InputError(f"{release!r} is not a PostgreSQL release. Name one like 18.1.")
    if int(parsed[1]) < OLDEST_MAJOR:
        raise InputError(f"PostgreSQL {release} is too old; {OLDEST_MAJOR} or later is needed.")
    cache = postgres_cache()
    prefix = cache / "releases" / release

    def fill() -> None:
        import asyncio

        progress(f"Installing PostgreSQL {release} from {_CHANNEL} into {prefix}")
        try:
            asyncio.run(_install(release, prefix, cache / "downloads"))
        finally:
            _await_rattler()

    ensure_entry(prefix, fill)
    return Installation.from_bindir(prefix / "bin")


def _await_rattler() -> None:
    """Its thread hands the result to the event loop. If Python exits before that thread has left
    the call, the process aborts."""
    frames = sys._current_frames
    while any(each.f_code.co_name in _HANDING_OVER for each in frames().values()):
        time.sleep(0.001)


def installed_releases() -> list[str]:
    names = [entry.name for entry in postgres_cache().glob("releases/*") if is_complete(entry)]
    return sorted(names, key=lambda name: [int(number) for number in name.split(".")])


async def _install(release: str, prefix: Path, downloads: Path) -> None:
    # Slow to import, and not needed once the cache is filled.
    import rattler
    from rattler.exceptions import SolverError

    remedy = "Choose another release, or give a build of your own with --bindir."
    try:
        records = await rattler.solve(
            [_CHANNEL],
            [f"postgresql =={release}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            target_prefix=prefix,
            cache_dir=downloads / "packages",
            execute_link_scripts=False,
            show_progress=False,
        )
    except SolverError as error:
        raise ToolError(
            f"{_CHANNEL} does not serve PostgreSQL {release} for this platform. {remedy}\n"
            f"{str(error).strip()}"
        ) from error
    except Exception as error:  # rattler's exceptions have no base class of their own
        raise ToolError(
            f"Cannot download PostgreSQL {release} from {_CHANNEL}: {str(error).strip()}\n"
            f"If the network is in order, that release is not served. {remedy}\n"
            f"Without a network, provide a cache that `pg_dropcheck tools install {release}` has "
            "filled, at the same path. PG_DROPCHECK_CACHE chooses that path."
        ) from error
