"""Several data sets as one model with a leading axis, for `vmap`."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from ..common.errors import InputError
from ..model.arrays import Clusters, Model


def stack_models(models: Iterable[Model]) -> Model:
    """Stack models that have the same rows, items, terms, blocks and cluster rank.

    Their clusters may differ in size and number. A model with fewer gets empty ones.
    """
    models = list(models)
    if not models:
        raise InputError("There are no models to stack. Give at least one.")
    sizes = [_describe(model) for model in models]
    for number, size in enumerate(sizes):
        if size != sizes[0]:
            raise InputError(
                f"Model {number} has {size}, but model 0 has {sizes[0]}. Make them match; to "
                "lengthen a data set, add rows of missing answers with a weight of 0."
            )
    if clusters := [model.clusters for model in models if model.clusters is not None]:
        aligned = zip(models, _align(clusters), strict=True)
        models = [model._replace(clusters=own) for model, own in aligned]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *models)


def _describe(model: Model) -> str:
    (items, rows), (blocks, size) = model.answers.shape, model.prior.variance.shape
    terms = len(model.design)
    return f"{rows} rows, {items} items, {terms} terms, {blocks} blocks and rank {size - terms}"


def _align(clusters: list[Clusters]) -> list[Clusters]:
    """Give the index tables one depth and one width a level. An entry of −1 adds nothing."""
    stacks: list[list[Any]] = [list(own.tables) for own in clusters]
    depth = max(map(len, stacks))
    for tables in stacks:
        passing = np.full_like(np.asarray(tables[-1]), -1)
        passing[0] = np.arange(passing.shape[1])
        tables += [passing] * (depth - len(tables))
    for level in range(depth):
        width = max(tables[level].shape[1] for tables in stacks)
        for tables in stacks:
            spare = width - tables[level].shape[1]
            tables[level] = np.pad(tables[level], [(0, 0), (0, spare)], constant_values=-1)
    return [Clusters(own.codes, tuple(x)) for own, x in zip(clusters, stacks, strict=True)]
