"""Several data sets as one model with a leading axis, for `vmap`."""

from collections.abc import Iterable

import jax
import numpy as np

from ..common.errors import InputError
from ..model.arrays import Model
from ..numerics.clusters import padded_clusters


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
        room = max(own.size for own in clusters), max(len(own.tables) for own in clusters)
        padded = (padded_clusters(np.asarray(own.codes), len(own.codes), *room) for own in clusters)
        models = [model._replace(clusters=own) for model, own in zip(models, padded, strict=True)]
    if len({jax.tree.structure(model) for model in models}) > 1:
        raise InputError(
            "The models differ in which parts they have. Build all with the same model, with "
            "suspect in one shape, and with priors that are 0 in the same fields."
        )
    return jax.tree.map(lambda *leaves: np.stack(leaves), *models)


def _describe(model: Model) -> str:
    (items, rows), blocks, loadings = model.answers.shape, len(model.forms), model.loadings
    terms, rank = loadings.start, loadings.stop - loadings.start
    return f"{rows} rows, {items} items, {terms} terms, {blocks} blocks and rank {rank}"
