"""What all numba kernels share. Each kernel lies beside the code that calls it."""

VECTOR_LANES = 4  # the kernels add this many at once
