import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from vicinal import runtime
from vicinal.kernels.products import product, transposed_product


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.integers(0, 21), st.integers(0, 300), st.integers(1, 130), st.booleans())
def test_products_match_numpy(rows, inner, columns, sparse):
    rng = np.random.default_rng(0)
    left = (rng.normal(size=(rows, inner)) * (rng.random((rows, inner)) < 0.3)).astype("f4")
    right, tall = rng.normal(size=(inner, columns)), rng.normal(size=(rows, columns))
    matrix = csr_array(left) if sparse else left
    np.testing.assert_allclose(product(matrix, right), left @ right, atol=1e-4)
    np.testing.assert_allclose(product(matrix, right, tall.astype("f4")), left @ right + tall, atol=1e-4)
    np.testing.assert_allclose(transposed_product(matrix, tall), left.T @ tall, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_thread_count_changes_no_bit(form):
    rng = np.random.default_rng(0)
    left, right = form(rng.normal(size=(3001, 203)).astype("f4")), rng.normal(size=(203, 50))
    with runtime.using(jobs=1):
        alone = product(left, right)
    with runtime.using(jobs=5):
        np.testing.assert_array_equal(product(left, right), alone)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="cannot multiply"):
        product(np.ones((2, 3)), np.ones((4, 2)))
