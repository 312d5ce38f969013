import numpy as np
import pytest

from gpudiff.parallel import in_pieces


@pytest.mark.parametrize("length", [0, 5, 1 << 20, (9 << 20) + 3])
def test_the_pieces_cover_an_array_once(length):
    counts = np.zeros(length, np.uint8)
    in_pieces(lambda piece: np.add(counts[piece], 1, out=counts[piece]), length)
    assert (counts == 1).all()
