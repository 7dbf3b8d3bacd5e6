import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from varilens._execution import blas_threads, for_each


@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order_and_are_counted(threads):
    counts = []
    assert for_each(lambda item: item * item, range(7), threads, counts.append) == [0, 1, 4, 9, 16, 25, 36]
    assert counts == [1, 2, 3, 4, 5, 6, 7]
    assert for_each(str, [], threads) == []


def test_one_item_runs_on_the_calling_thread():
    assert for_each(lambda _: threading.current_thread(), [0], 4) == [threading.current_thread()]


def test_an_error_stops_the_other_work():
    stop, waiting, stopped = threading.Event(), threading.Event(), []

    def work(item):
        if item == 0:
            waiting.wait(10)
            raise KeyError(item)
        waiting.set()
        stopped.append(stop.wait(10))

    with pytest.raises(KeyError):
        for_each(work, range(2), 2, stop=stop)
    assert stopped == [True]


def test_overlapping_bounds_hand_blas_back_as_it_was():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    first, second = blas_threads(1), blas_threads(2)
    with blas_threads(1):  # loads SciPy's
        pass
    with threadpool_limits(3):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 2 in counts()
        second.__exit__(None, None, None)
        assert counts() == {3}
