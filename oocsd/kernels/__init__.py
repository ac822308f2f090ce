"""What all numba kernels share. Each kernel lies beside the code that calls it."""

from importlib import import_module
from threading import Thread

VECTOR_LANES = 4  # the kernels add this many at once


def load_numba() -> None:
    """In the background, while DuckDB reads."""
    Thread(target=import_module, args=["oocsd.kernels.compiling"]).start()
