"""Plain Python functions to cached machine code.

Kernels are ordinary functions over `Struct`s. numba compiles them once, when a wheel is built or at
their first use. Later runs link the object code and never import numba, which is most of a small job's time.
numba mistypes `:=`, so kernels do without it.
"""
