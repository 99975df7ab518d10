"""Turn a problem and its description into the arrays that the kernels take."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax.typing import DTypeLike

from ..common.errors import InputError
from ..conditionals.reporting import HISTORY_TERMS, count_earlier, history
from ..numerics.clusters import padded_clusters
from ..numerics.signs import MISSING
from .arrays import Cells, Form, Hyperparameters, Model
from .catalogue import describe
from .curvature import curvature_values
from .description import Block, Description, Room
from .gaps import Sizes, arrange_gaps
from .links import exclusions, firmness
from .prior import Prior
from .problem import Design, Problem
from .room import room_of

# The report block's own terms and the tie: each item's variance about the shared effect, and the
# typical size of that effect for a term that the user named as a predictor of hiding.
_EXTRA_VARIANCE, _OWN_SCALE = 0.04, 0.25


def build_model(
    answers: Any,
    design: Any = None,
    *,
    model: str | None = None,
    suspect: Any = None,
    cluster: Any = None,
    weight: Any = None,
    applicable: Any = None,
    prior: Prior | None = None,
    cluster_rank: int | None = None,
    dtype: DTypeLike = float,
) -> Model:
    """Arrange arrays for the kernels.

    `answers` is (row, item), in the order asked: 1, 0, and −1 or NaN for missing. `design` is
    (row, term): a column of ones, then centred and scaled predictors. `suspect` is (row,) or
    (row, item), and `cluster` holds a label for each row.
    """
    if hasattr(answers, "to_numpy"):
        answers = answers.to_numpy(float, na_value=np.nan)
    answers = np.nan_to_num(np.asarray(answers, float), nan=MISSING)
    if answers.ndim != 2:
        raise InputError(f"answers has shape {answers.shape}. Make it (row, item).")
    if not np.isin(answers, (-1, 0, 1)).all():
        found = np.setdiff1d(answers, (-1, 0, 1))[:5].tolist()
        raise InputError(f"answers holds {found}. Use 1 for yes, 0 for no and -1 for missing.")
    rows, items = answers.shape
    design = np.ones((rows, 1)) if design is None else np.asarray(design, float)
    if design.shape[:-1] != (rows,) or (design[:, 0] != 1).any() or not np.isfinite(design).all():
        raise InputError(f"design must have {rows} rows, a first column of ones and no NaN.")
    for name, values, shapes in (
        ("suspect", suspect, [(rows,), (rows, items)]),
        ("cluster", cluster, [(rows,)]),
        ("weight", weight, [(rows,)]),
        ("applicable", applicable, [(rows, items)]),
    ):
        if values is not None and np.shape(values) not in shapes:
            wanted = " or ".join(map(str, shapes))
            raise InputError(f"{name} has shape {np.shape(values)}. Make it {wanted}.")

    def by_cell(values: Any) -> np.ndarray:
        return np.broadcast_to(np.asarray(values, bool).reshape(rows, -1), answers.shape)

    problem = Problem(
        items=tuple(map(str, range(items))),
        answers=answers.astype(np.int8),
        applicable=by_cell(np.ones(rows) if applicable is None else applicable),
        design=Design(design, np.eye(design.shape[1]), tuple(map(str, range(design.shape[1])))),
        weight=np.ones(rows) if weight is None else np.asarray(weight, float),
        suspect=None if suspect is None else by_cell(suspect),
        cluster=None if cluster is None else np.unique(cluster, return_inverse=True)[1],
    )
    description = describe(problem, model or "underreport", prior or Prior(), cluster_rank)
    arrays = arrange(problem, description, dtype)
    # One form serves any `slope_spread`, so that models which differ in it can be stacked.
    return arrays._replace(forms=tuple(replace(form, learned=True) for form in arrays.forms))


def arrange(problem: Problem, description: Description, dtype: DTypeLike = float) -> Model:
    """Return the arrays. They stay in NumPy, so that the caller decides on their devices."""
    room, report = room_of(problem, description), description.report
    width = jax.dtypes.canonicalize_dtype(dtype)

    def by_row(values: np.ndarray, kind: DTypeLike = width, fill: int = 0) -> Any:
        """Put the rows last, and add those that only fill the room."""
        padding = [(0, 0)] * (values.ndim - 1) + [(0, room.rows - len(values))]
        padded = np.pad(np.moveaxis(values, 0, -1), padding, constant_values=fill)
        return np.ascontiguousarray(padded, kind)

    def floats(values: object) -> Any:
        return np.asarray(values, width)

    design = problem.design.values
    design = design if description.design.basis is None else design @ description.design.matrix
    if description.curvature:
        design = np.hstack([design, curvature_values(description.curvature, problem.design)])
    design = _widen(design, room.terms)
    own, everyone, exempt, cells = design[:, :0], np.ones(len(design), bool), None, None
    suspect = problem.suspect_rows
    if report and report.own and problem.report_design:
        own = problem.report_design.values @ report.own.matrix[:, 1:]
    if report and problem.suspect is not None and not problem.suspect[suspect].all():
        exempt = by_row(suspect[:, None] & ~problem.suspect, bool)
    if report and report.cells:
        earlier = count_earlier(1.0 * (problem.admissions == 1))
        known = dict(zip(HISTORY_TERMS, history(earlier), strict=True))
        values = [
            (known.get(t.name, 0) - np.array(t.centre)) * suspect[:, None] for t in report.cells
        ]
        prior = zip(*((t.mean, t.sd, t.level_variance) for t in report.cells), strict=True)
        follows = [term.follows for term in report.cells if term.follows]
        followed: Any = np.array(follows, np.int32).T if follows else None
        cells = Cells._make([by_row(np.stack(values, axis=2)), *map(floats, prior), followed])
    gaps = None
    if missing := problem.missing:
        to_design = _widen(missing.to_design @ description.design.matrix, room.terms)
        gaps = arrange_gaps(problem.design, missing, to_design, Sizes(*room.gaps), room.rows, width)

    active = [everyone if block.truthful else suspect for block in description.blocks]
    counted = problem.applicable * problem.weight[:, None]
    totals = counted.sum(axis=0)
    priors = [_hyperparameters(block, description, room) for block in description.blocks]
    *stacked, covariate = zip(*priors, strict=True)
    clusters = None
    if problem.cluster is not None and description.rank:
        clusters = padded_clusters(problem.cluster, room.rows, room.clusters, room.depth)
    return Model(
        answers=by_row(problem.admissions, np.int8, MISSING),
        shares=by_row(counted / np.where(totals > 0, totals, 1)),
        design=by_row(design),
        active=by_row(np.column_stack(active), bool),
        gram=floats([design[used].T @ design[used] for used in active]),
        clusters=clusters,
        prior=Hyperparameters._make([*map(floats, stacked), np.array(covariate, np.int32)]),
        forms=tuple(map(_form, description.blocks)),
        own=by_row(_widen(own, room.own if report else 0)),
        exempt=exempt,
        cells=cells,
        tie_centre=floats(report.tie_centre) if report and report.tie_centre is not None else None,
        firmness=floats(firmness(description.unlinked, problem)) if description.unlinked else None,
        excludes=exclusions(problem),  # type: ignore[arg-type]
        gaps=gaps,
    )


def _form(block: Block) -> Form:
    prior = block.prior
    unknowns = prior.level_variance, prior.slope_spread, prior.effect_scale, not block.truthful
    return Form(block.truthful, bool(prior.slope_variance), bool(unknowns[0]), any(unknowns))


def _widen(columns: np.ndarray, count: int) -> np.ndarray:
    return np.pad(columns, [(0, 0), (0, count - columns.shape[1])])


def _hyperparameters(block: Block, description: Description, room: Room) -> tuple[Any, ...]:
    prior: Any = block.prior
    items, rank, report = len(description.items), description.rank, description.report
    first_own = room.terms + rank
    size = first_own + (room.own + (report.tie_centre is not None) if report else 0)
    variance, level_mean, level_variance, effect_scale = np.zeros((4, size))
    covariate, slopes = np.arange(size), slice(1, len(description.design.covariate))

    variance[0], level_mean[0] = prior.intercept_variance, prior.intercept_mean
    level_variance[0] = prior.level_variance
    variance[slopes], covariate[slopes] = prior.slope_variance, description.design.covariate[1:]
    effect_scale[slopes] = prior.effect_scale if prior.slope_variance else 0
    variance[description.curved] = prior.curvature_variance
    variance[room.terms : first_own] = prior.cluster_variance / max(rank, 1)
    if block.own:
        own = slice(first_own, first_own + len(block.own.covariate) - 1)
        variance[own], effect_scale[own] = _EXTRA_VARIANCE, _OWN_SCALE
        covariate[own] = first_own - 1 + np.array(block.own.covariate[1:], int)
    if block.tie_centre is not None:
        variance[-1], effect_scale[-1] = _EXTRA_VARIANCE, prior.tie_scale

    centre = np.full((items, items), prior.correlation) + (1 - prior.correlation) * np.eye(items)
    # This scale makes E[1 / Σ_jj] = 1, so that a level is close to the identified scale.
    scale = (prior.extra_df + 1) * centre
    levels = level_mean, level_variance
    return (
        items + prior.extra_df,
        scale,
        variance,
        *levels,
        prior.slope_spread,
        effect_scale,
        covariate,
    )
