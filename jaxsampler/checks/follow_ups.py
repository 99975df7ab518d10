"""Find the questions that are asked only after some answer to another."""

import numpy as np

_EVIDENCE = 10


def follow_ups(answers: np.ndarray) -> np.ndarray:
    """bool (item,): never answered beside some answer to another item, and not by chance."""
    answered = (answers >= 0).astype(np.float32)
    given = np.hstack([answers == 0, answers == 1]).astype(np.float32)
    together = given.T @ answered
    both = np.tile(answered.T @ answered / np.maximum(answered.sum(axis=0), 1)[:, None], (2, 1))
    expected = given.sum(axis=0)[:, None] * both
    return ((together == 0) & (expected >= _EVIDENCE)).any(axis=0)
