"""All that touches numba: its options, its cache and SIMD vectors."""
