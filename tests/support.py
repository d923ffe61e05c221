"""Ways to run the product from a test."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from bsp import run, supersteps
from bsp.cli import command
from bsp.driver.request import Request
from bsp.formats.gathering import identify
from bsp.inputs.chunks import Chunk, Pace
from bsp.queries import plan
from bsp.queries.question import Question
from bsp.team.team import Team
from bsp.trees.jobs import HomJob

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
FIGURE_1 = CASES / "paper_figure1.tokens"
MPIRUN = os.environ.get("HILLFOLD_MPIRUN", str(Path(sys.executable).with_name("mpirun"))).split()


@dataclass(frozen=True)
class CutRequest(Request):
    cuts: tuple = ()

    def cut(self, team, workers):
        source = identify(self.paths[0], self.format, self.mode)
        bounds = pairwise([0, *(() if source.stream or self.pace == Pace.IN_TURN else sorted(self.cuts)), source.size])
        return [Chunk(number, source, begin, end, number == 0) for number, (begin, end) in enumerate(bounds)], workers


def run_cut(job, path, cuts=(), algorithm="mating", workers=1, mode=""):
    """Run a job with cuts at the given offsets, and return the outcome."""
    return supersteps.run(
        CutRequest(job, (str(path),), algorithm=algorithm, mode=mode, cuts=tuple(cuts)), Team(), workers
    )


def reduce_cut(hom, path, cuts=(), algorithm="mating", value=None):
    return run_cut(HomJob(hom, value, checks_laws=False), path, cuts, algorithm).answer


def every_cut(path):
    """Yield no cut, each single cut, and all of them at once."""
    offsets = range(1, os.path.getsize(path))
    yield from ((), *([offset] for offset in offsets), offsets)


def prepared(job, path):
    """Return the job with its kernels looked up, which takes longer than a run on a tiny file."""
    sources = [identify(str(path), None)]
    reduction = plan.plan_for(job, sources).reduction(sources) if isinstance(job, Question) else job(sources)
    return lambda _: reduction


def python(*words, ranks=None, **options):
    """Run Python in a new process, or in several under mpirun."""
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    options = {"capture_output": True, "text": True, "timeout": 200, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([*launcher, sys.executable, *map(str, words)], **options)


def in_process(capfd, *words, module=run):
    """Run a command in this process, as `python` would."""
    status = command.status_of(module.PARSER, module.work, list(map(str, words)))
    return subprocess.CompletedProcess(words, status, *capfd.readouterr())


def the_error(done, status=1):
    """Check that a command failed with one message and no answer, and return the message."""
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert (done.returncode, done.stdout, len(errors)) == (status, "", 1), done
    assert "Traceback" not in done.stderr
    return errors[0].removeprefix("error: ")


def corpus_lines(*needs):
    folder = os.environ.get("HILLFOLD_CORPUS")
    lines = map(json.loads, Path(folder, "answers.jsonl").read_text().splitlines()) if folder else ()
    return [line for line in lines if not needs or line["needs"] in needs]


def assert_answer(done, line):
    assert done.returncode == 0, done.stderr
    try:
        expected = float(line["answer"])
    except ValueError:
        assert done.stdout == line["answer"] + "\n", line
    else:
        assert float(done.stdout) == pytest.approx(expected, rel=1e-9), line


def plan_with(monkeypatch, **choices):
    """Overrule what the head of an input suggests. Return the choices, which a test may go on to change."""
    usual = getattr(plan.plan_for, "usual", plan.plan_for)

    def plan_for(*arguments):
        return dataclasses.replace(usual(*arguments), **choices)

    plan_for.usual = usual
    monkeypatch.setattr(plan, "plan_for", plan_for)
    return choices


@contextlib.contextmanager
def piped(path):
    """Yield a named pipe that gives the file's bytes once."""

    def feed():
        with contextlib.suppress(BrokenPipeError):
            pipe.write_bytes(path.read_bytes())

    os.mkfifo(pipe := path.with_name(f"pipe-{path.name}"))
    (feeder := threading.Thread(target=feed, daemon=True)).start()
    try:
        yield pipe
    finally:
        os.close(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))  # frees the feeder, if nobody came to read
        feeder.join(10)
        pipe.unlink()
