import numpy as np
import pytest

from uw_omni_depth.geometry.statistics import weighted_quantile


@pytest.mark.parametrize("seed", range(8))
def test_a_weight_counts_as_so_many_copies(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(9, size=(2, 1 + 20 * seed)).astype(np.float32) + 1
    copies = np.sort(values.repeat(weights.astype(int)))
    for share in (0.25, 0.5, 1):
        assert (
            weighted_quantile(values, weights, share)
            == copies[int(np.ceil(share * len(copies))) - 1]
        )
