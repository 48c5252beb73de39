"""Builds java/resident/ into the cache, with an archive of classes that starts the JVM sooner."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from pg_dropcheck.errors import ToolError
from pg_dropcheck.tlc.compiling import compile_java
from pg_dropcheck.tlc.invocation import JAVA_SOURCES, java_command, job_line, lay_out
from pg_dropcheck.tlc.job import TlcJob
from pg_dropcheck.tlc.jvm import scratch_directory, start_jvm

# The names are ones that no spec has. Resident.java says why.
FIRST_JOB = TlcJob(
    "First_0",
    {
        "First_0.tla": "---- MODULE First_0 ----\nVARIABLE x_0\n"
        "Init_0 == x_0 = TRUE\nNext_0 == x_0' = x_0\n====",
        "First_0.cfg": "INIT Init_0 NEXT Next_0",
    },
)
# Loads the classes of a typical run: the standard modules, each kind of value, and a trace.
_TYPICAL_JOB = TlcJob(
    "Typical",
    {
        "Typical.tla": r"""---- MODULE Typical ----
EXTENDS Integers, Sequences, FiniteSets, TLC
VARIABLE x
Add(items, n) == LET item == [i \in {0} |-> i] @@ n :> 3 IN Append(items, item)
Init == x \in [count : {0}, items : {<<>>}, pages : [{"a"} -> SUBSET (0..1)]]
Next == \E n \in {2} : x' = [x EXCEPT !.count = @ + 1, !.items = Add(@, n)]
Small == x.count < Cardinality({i \in 1..3 : i > 1} \cup {0})
====""",
        "Typical.cfg": "INIT Init NEXT Next INVARIANT Small",
    },
)
_SOURCES = [JAVA_SOURCES / "LocalTlc.java", *sorted((JAVA_SOURCES / "resident").glob("*.java"))]
_JVM_FLAGS = (
    # MemFPSet, without the 1, compares every two fingerprints at the end of a run.
    "-Dtlc2.tool.fp.FPSet.impl=tlc2.tool.fp.MemFPSet1",
    # The optimising compiler shares the cores with the searches. It gets the hottest methods only.
    "-XX:MaxInlineLevel=4",
    "-XX:MaxRecursiveInlineLevel=0",
    "-XX:FreqInlineSize=100",
    "-XX:InlineSmallCode=1000",
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=100000",
)
_JAVA_VERSION = 21
_TIMEOUT = 120


@dataclass(frozen=True)
class Build:
    java: Path
    tlc_jar: Path
    stem: Path

    @property
    def jar(self) -> Path:
        return self.stem.with_suffix(".jar")

    @property
    def archive(self) -> Path:
        return self.stem.with_suffix(".jsa")

    @property
    def class_path(self) -> str:
        """Ours comes first, since it replaces some of TLC's classes."""
        return f"{self.jar}{os.pathsep}{self.tlc_jar}"

    def command(self, job: TlcJob, directory: Path, *flags: str) -> list[str]:
        """The JVM runs in `directory`, and reads its jobs from the file `jobs` there."""
        own = [*_JVM_FLAGS, *flags, "-cp", self.class_path]
        return [*java_command(job, directory, self.java, own), "Resident", "jobs"]


@cache
def sources_digest() -> str:
    return hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()


@cache
def find_build(java: Path, tlc_jar: Path) -> Build:
    """Builds it on first use. The JVM ignores an archive once a jar's path or time has changed."""
    facts = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in (java, tlc_jar)]
    identity = hashlib.sha256(repr([sources_digest(), facts]).encode()).hexdigest()[:16]
    build = Build(java, tlc_jar, tlc_jar.with_name(f"resident-{identity}"))
    if not build.archive.exists():
        with FileLock(build.stem.with_suffix(".lock")), scratch_directory() as directory:
            if not build.archive.exists():
                _build(build, directory)
    return build


def _build(build: Build, directory: Path) -> None:
    classes = compile_java(_SOURCES, directory, _JAVA_VERSION)
    shutil.move(shutil.make_archive(str(classes), "zip", classes), build.jar)
    (directory / "typical").mkdir()
    jobs = {directory: FIRST_JOB, directory / "typical": _TYPICAL_JOB}
    for place, job in jobs.items():
        lay_out(job, place)
    lines = "".join(job_line(job, place) for place, job in jobs.items())
    (directory / "jobs").write_text(lines, encoding="utf-8")
    _run(build.command(FIRST_JOB, directory, "-XX:DumpLoadedClassList=classes.txt"), directory)
    dump = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt", "-XX:SharedArchiveFile=a.jsa"]
    _run([str(build.java), *dump, "-XX:+UseSerialGC", "-cp", build.class_path], directory)
    partial = shutil.copyfile(directory / "a.jsa", build.archive.with_suffix(".partial"))
    partial.replace(build.archive)


def _run(command: Sequence[str], directory: Path) -> None:
    with start_jvm(command, directory, _TIMEOUT) as jvm:
        jvm.output.read()
        if jvm.wait() != 0:
            reason = jvm.stop_reason or jvm.read_stderr()
            raise ToolError(f"Java failed on its first start: {reason}")
