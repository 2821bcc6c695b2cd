"""Batching for a GPU, with a device that is only a function."""

import numpy as np
import pytest

from oakgall.batcher import Batcher


class Device:
    def __init__(self, most=1000):
        self.most, self.batches = most, []

    def __call__(self, inputs):
        if len(inputs) > self.most:
            raise MemoryError
        if (inputs < 0).any():
            raise ValueError("negative")
        self.batches.append(inputs.shape)
        return lambda: 2 * inputs


def test_inputs_of_one_shape_share_a_batch_and_each_gets_its_own_output():
    batcher = Batcher(device := Device(), most_values=12, wait_seconds=60)
    inputs = [np.full((1, 3 + number % 2), number) for number in range(7)]
    futures = [batcher.submit(each) for each in inputs]
    assert [future.result(30).tolist() for future in futures] == [(2 * each).tolist() for each in inputs]
    assert device.batches == [(4, 3), (3, 4)]


def test_a_lone_input_does_not_wait_for_a_full_batch():
    assert Batcher(Device(), 10**6, 0.01).submit(np.ones((1, 2))).result(30).tolist() == [[2, 2]]


def test_out_of_memory_is_answered_by_smaller_batches():
    batcher = Batcher(device := Device(most=2), 10**6, 0)
    assert batcher.submit(np.arange(7)[:, None]).result(30).ravel().tolist() == list(range(0, 14, 2))
    assert max(device.batches) == (2, 1)
    with pytest.raises(MemoryError):
        Batcher(Device(most=0), 10, 0).submit(np.ones((2, 1))).result(30)


def test_a_failure_reaches_its_caller_and_the_next_batch_runs():
    batcher = Batcher(Device(), 10, 0)
    with pytest.raises(ValueError, match="negative"):
        batcher.submit(-np.ones((1, 1))).result(30)
    assert batcher.submit(np.ones((1, 1))).result(30) == 2
