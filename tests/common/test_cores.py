import time

from jaxsampler.common.cores import in_threads, pieces


def test_answers_keep_their_order():
    assert in_threads(lambda x: time.sleep(x / 100) or x, [3, 0, 1]) == [3, 0, 1]


def test_pieces_cover_the_axis_once():
    assert pieces(5, 4, 8) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert pieces(2, 100, 8) == [slice(0, 1), slice(1, 2)]
