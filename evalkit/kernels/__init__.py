"""Numba loops over plain arrays.

Kernels check no bounds and allocate nothing: callers check every index and pass the outputs in.
"""
