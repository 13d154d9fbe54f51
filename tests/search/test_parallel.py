import numpy as np
import pytest

from graphseer.search.parallel import for_slices
from graphseer.threads import limit


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("length", [0, 3, 1_001])
def test_slices_cover_each_place_once(threads, length):
    visits = np.zeros(length, int)
    with limit(threads):
        for_slices(lambda part: np.add.at(visits, part, 1), length, least=3)
    assert (visits == 1).all()


@pytest.mark.parametrize("failing", [0, 500, 999])
def test_an_error_in_any_slice_reaches_the_caller(failing):
    def work(part):
        if failing in range(1_000)[part]:
            raise KeyError(failing)

    with limit(2), pytest.raises(KeyError):
        for_slices(work, 1_000, least=1)
