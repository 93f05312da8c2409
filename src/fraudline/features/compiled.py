"""How the kernel's functions are compiled."""

from numba import njit

# These functions allocate nothing, so they can do without Numba's reference counting, which would otherwise
# cost more than their work each time an array is passed on.
compiled = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)
