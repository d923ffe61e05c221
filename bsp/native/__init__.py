"""Plain Python functions to cached machine code.

Kernels are ordinary functions over `Struct`s. numba compiles them once; later runs link the
cached object code with llvmlite and never import numba, which is most of a small job's time.
numba mistypes `:=`, so kernels do without it.
"""
