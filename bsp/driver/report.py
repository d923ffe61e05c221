"""An outcome as text for people, and as JSON for programs."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bsp.base.answers import is_whole, spell
from bsp.inputs.chunks import Chunk
from bsp.inputs.parts import UNKNOWN_END
from bsp.inputs.repairs import Repairs
from bsp.outputs.destination import RowCount
from bsp.steps.schedule import Schedule
from bsp.steps.shapes import Shapes


@dataclass
class Outcome:
    job: str
    answer: Any
    chunks: list[Chunk]
    schedule: Schedule
    refolds: list[int]  # how many chunks each round of repair folded again
    warnings: list[str]
    measures: dict[str, Any] = field(default_factory=dict)
    skipped: Repairs | None = None  # whole files
    plan: Sequence[str] = ()  # in sentences
    passes: Sequence[str] = ()  # what each was for


def _for_json(answer: Any) -> Any:
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    if isinstance(answer, tuple | list):
        return [_for_json(part) for part in answer]
    if isinstance(answer, dict):
        return {str(key): _for_json(part) for key, part in answer.items()}
    if isinstance(answer, float) and math.isfinite(answer):
        return int(answer) if is_whole(answer) else answer
    return answer if isinstance(answer, int | str | None) else spell(answer)


def _end_of(chunk: Chunk, shapes: Shapes) -> int:
    runs_on = chunk.end == UNKNOWN_END or (chunk.source.stream and not chunk.part)
    return stop.offset if runs_on and (stop := shapes[chunk.number].stop) else chunk.end


def report(outcome: Outcome) -> dict[str, Any]:
    return {
        "job": outcome.job,
        "answer": _for_json(outcome.answer),
        "bytes": sum(_end_of(chunk, outcome.schedule.shapes) - chunk.begin for chunk in outcome.chunks),
        **({"trees": trees} if (trees := outcome.schedule.shapes.tally().trees) else {}),
        "passes": len(outcome.passes),
        "chunks": len(outcome.chunks),
        "algorithm": outcome.schedule.algorithm,
        "mating_pairs": len(outcome.schedule.pairs),
        "spanning_nodes": int(outcome.schedule.pairs.lengths.sum()),
        "refolded_chunks": sum(outcome.refolds),
        "repair_rounds": len(outcome.refolds),
        "repairs": Repairs.joined([outcome.skipped, outcome.schedule.shapes.repairs()]).report(),
        **outcome.measures,
    }


def report_text(outcome: Outcome) -> bytes:
    return json.dumps(report(outcome), indent=1).encode() + b"\n"


def byte_count(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _files(outcome: Outcome) -> str:
    files = outcome.answer.by_file or {} if isinstance(outcome.answer, RowCount) else {}
    return "".join(f"{path}: {counted(count, 'row')}\n" for path, count in files.items() if len(files) > 1)


def _amount_read(facts: dict[str, Any]) -> str:
    trees = f"{counted(facts['trees'], 'tree')} of " if "trees" in facts else ""
    return trees + byte_count(facts["bytes"])


def brief_summary(outcome: Outcome, noun: str, output: str | None) -> str:
    """Say what was read, how fast, and where its rows went. `noun` is what a `RowCount` counts."""
    facts, answer = report(outcome), outcome.answer
    size, seconds = facts["bytes"], facts["seconds"]["total"]
    line = f"read {_amount_read(facts)} in {seconds:.3f} s, {byte_count(size / max(seconds, 1e-6))}/s"
    line += f" on {facts['ranks']:,} ranks" * (facts["ranks"] > 1)
    if not isinstance(answer, RowCount):
        return line
    files = answer.by_file or {}
    rows, place = (
        sum(files.values()) or answer,
        f"{len(files):,} files" if len(files) > 1 else min(files, default=output),
    )
    return f"{_files(outcome)}{counted(rows, noun)}{f' to {place}' if place else ''}; {line}"


def summary(outcome: Outcome) -> str:
    """Say how the algorithm fared, and what each phase took."""
    facts = report(outcome)
    *phases, (_, total) = facts["seconds"].items()
    workers = counted(facts["ranks"], "rank" if facts.get("engine", "mpi") == "mpi" else "worker")
    rows = f"{counted(outcome.answer, 'row')} from " if isinstance(outcome.answer, RowCount) else ""
    return _files(outcome) + (
        f"{outcome.job}: {rows}{_amount_read(facts)} in {total:.3f} s; {workers}, "
        f"{counted(facts['chunks'], 'chunk')}, {counted(facts['mating_pairs'], 'mating pair')}, {facts['algorithm']}\n"
        f"seconds: {', '.join(f'{phase} {seconds:.3f}' for phase, seconds in phases)}"
    )


def explanation(outcome: Outcome) -> str:
    """Give the plan and its passes. Then list the last one's chunks with their shapes, its pairs and its algorithm."""
    lines = [*outcome.plan, *(f"pass {number}: {purpose}" for number, purpose in enumerate(outcome.passes, 1))]
    for chunk, shape in zip(outcome.chunks, outcome.schedule.shapes, strict=True):
        lines += [chunk.source.path] * chunk.is_first
        span = f"bytes {chunk.begin} to {_end_of(chunk, outcome.schedule.shapes)}"
        lines.append(f"  chunk {chunk.number + 1}: {span}, shape ({shape.closes}, {shape.opens})")
    lines.append(f"{counted(len(outcome.schedule.pairs), 'mating pair')}")
    lines += [
        f"  chunks {pair.opener + 1} and {pair.closer + 1}: {counted(pair.length, 'node')}"
        for pair in outcome.schedule.pairs
    ]
    return "\n".join([*lines, f"{outcome.schedule.algorithm}, because {outcome.schedule.reason}"])
