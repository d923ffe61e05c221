"""Kernels that share functions, and so are compiled and linked as one."""

from collections.abc import Callable

from bsp.native.cache import kernels
from bsp.native.linker import Kernel


class Together:
    """Look up a function to get its kernel."""

    def __init__(self, *functions: Callable[..., int]) -> None:
        self._functions = functions
        self._kernels: dict[Callable[..., int], Kernel] = {}

    def load(self) -> None:
        self._kernels = self._kernels or dict(zip(self._functions, kernels(*self._functions), strict=True))

    def __getitem__(self, function: Callable[..., int]) -> Kernel:
        self.load()
        return self._kernels[function]
