"""Ship every built-in kernel for aarch64, into the copy of the packages that this imports.

Under emulation, compiling them would take too long. The compiler is the same; only its target is replaced.
"""

import llvmlite.binding as llvm

from bsp.native import linker
from shipping import build


def aim_at_arm():
    build.aim_at("generic")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    linker.processor = lambda: ("aarch64-unknown-linux-gnu", "generic", "")


if __name__ == "__main__":
    build.ship_again(build.run_jobs(), [aim_at_arm])
