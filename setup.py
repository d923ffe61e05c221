"""Build the kernels into a wheel. All else is in pyproject.toml."""

import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py


class BuildWithKernels(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            # From there it imports the very files that the wheel will hold.
            program = f"import sys; sys.path.insert(1, {str(Path.cwd())!r}); from shipping.build import main; main()"
            subprocess.run([sys.executable, "-B", "-c", program], cwd=self.build_lib, check=True)


class MachineCode(Distribution):
    def has_ext_modules(self) -> bool:
        """Tag the wheel for one platform and one minor version of Python, as its kernels are."""
        return True


setup(cmdclass={"build_py": BuildWithKernels}, distclass=MachineCode)
