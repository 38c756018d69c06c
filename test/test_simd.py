"""A kernel's vector functions do what their numpy bodies say."""

import math

import numba
import numpy as np
import pytest

from rtdp_planner.jit import simd
from rtdp_planner.jit.lowering import WIDTH

REALS = [np.float32, np.float64]


def drawn(seed, real, count=WIDTH * WIDTH):
    """Small whole numbers, so that ties are common and no sum is rounded."""
    return np.random.default_rng(seed).integers(-4, 5, count).astype(real)


def everything(floats, words, out):
    a, b, c = simd.load(floats, 3), simd.load(floats, 41), simd.gather(floats, 5, 7)
    word = simd.load(words, 1)
    simd.prefetch(floats, 9)
    simd.align_stack()
    simd.store(out, 0, a * b - c + 2.0 * abs(a))
    simd.store(out, WIDTH, simd.least(a, b, c, 1.0) - simd.most(0.0, b, c))
    simd.store(out, 2 * WIDTH, simd.where((a < b) | (a >= c) & (b != c), a, math.inf))
    simd.store(out, 3 * WIDTH, simd.following(a, 9.0) - 2.0 * simd.preceding(b, floats[0]))
    simd.store(out, 4 * WIDTH, simd.converted(word >> 16, a) + simd.converted(simd.counting(), a))
    simd.store(out, 5 * WIDTH, simd.where(simd.flags_of(0x80F00035), simd.filled(7, a), c))
    flags = simd.bits(a > b), simd.bits(word & 4 != 0), simd.count(a <= c)
    ends = simd.lowest_bit(flags[1]), simd.highest_bit(flags[1])
    return flags, ends, simd.smallest(a * c), simd.largest(b * c), simd.least(floats[0], 0.5)


def transposed(source, target):
    simd.transpose(source, 3, 11, target, 5, 13)


@pytest.mark.parametrize("real", REALS)
def test_compiled_vectors_agree_with_numpy(real):
    compiled = numba.njit(everything)
    for seed in range(50):
        floats = drawn(seed, real)
        words = np.random.default_rng(seed).integers(1 << 32, size=40, dtype=np.uint32)
        ours, numpys = np.zeros((2, 6 * WIDTH), real)
        assert compiled(floats, words, ours) == everything(floats, words, numpys)
        assert np.array_equal(ours, numpys)


@pytest.mark.parametrize("dtype", [*REALS, np.uint32])
def test_a_block_is_transposed_and_nothing_else_is_written(dtype):
    source, expected = np.arange(1, 200).astype(dtype), np.zeros(200, dtype)
    expected[5 : 5 + 8 * 13].reshape(8, 13)[:, :8] = source[3 : 3 + 8 * 11].reshape(8, 11)[:, :8].T
    for function in (transposed, numba.njit(transposed)):
        target = np.zeros(200, dtype)
        function(source, target)
        assert np.array_equal(target, expected)


@pytest.mark.parametrize("dtype", [*REALS, np.uint32])
def test_the_chosen_element_starts_a_cache_line(dtype):
    for count in range(2, 40):
        array = simd.aligned(count, dtype, first=1)
        assert (len(array), array.any(), array[1:].ctypes.data % 64) == (count, False, 0)
