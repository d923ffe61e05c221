"""The kinds of processor that kernels are compiled for, and which of them this one is."""

import os
from functools import cache
from typing import NamedTuple


class Level(NamedTuple):
    name: str  # as LLVM knows it
    features: str  # as "+one,+other"


# Every processor with AVX2 also has a carry-less multiply, though the standard levels leave it out.
_V3 = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16,+sahf,+xsave"
_V3 += ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+pclmul"
_V4 = _V3 + ",+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
_LINUX_NAMES = {
    "pni": "sse3",
    "sse4_1": "sse4.1",
    "sse4_2": "sse4.2",
    "lahf_lm": "sahf",
    "bmi1": "bmi",
    "abm": "lzcnt",
    "pclmulqdq": "pclmul",
}

GENERIC = Level("generic", "")
X86_LEVELS = (Level("x86-64-v4", _V4), Level("x86-64-v3", _V3), GENERIC)
#: Those of this architecture, the best first.
LEVELS = X86_LEVELS if os.uname().machine == "x86_64" else (GENERIC,)


def host_features() -> set[str]:
    """Ask Linux if it is there, since LLVM takes longer to import than a small job takes to run."""
    try:
        with open("/proc/cpuinfo") as lines:
            flags = next((line for line in lines if line.startswith("flags")), "").split()
        return {f"+{_LINUX_NAMES.get(flag, flag)}" for flag in flags}
    except OSError:
        import llvmlite.binding as llvm

        return set(llvm.get_host_cpu_features().flatten().split(","))


def best_level(features: set[str], levels: tuple[Level, ...] = LEVELS) -> Level:
    return next(level for level in levels if features.issuperset(filter(None, level.features.split(","))))


@cache
def level() -> Level:
    """Return the best level that this processor runs, unless numba's variables ask for something else."""
    name = os.environ.get("NUMBA_CPU_NAME")
    named = next((level for level in LEVELS if level.name == name), Level(name or "", ""))
    chosen = named if name else best_level(host_features())
    return Level(chosen.name, os.environ.get("NUMBA_CPU_FEATURES", chosen.features))
