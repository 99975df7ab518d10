"""Our samplers as a kernel for `numpyro.infer.MCMC`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from ..common.errors import InputError
from ..kernels import Tuning, identify, init, report_effects
from ..kernels.algorithm import step, tune_if_due
from ..kernels.tuning import untuned
from ..model.arrays import Model, State


class ProbitState(NamedTuple):
    """One chain. Any field can be named in `extra_fields`."""

    z: dict[str, Array]
    """The identified `coef`, `corr` and `rate`, and any `report_effects`."""
    state: State
    tuning: Tuning | None
    acceptance_rate: Array
    accepted: Array
    """The summed acceptance rates since the last tuning."""
    iteration: Array
    rng_key: Array


# Vectorised chains share their count, so that tuning stays a branch that is rarely taken.
_CHAIN_AXES: Any = ProbitState(0, 0, 0, 0, 0, None, 0)  # type: ignore[arg-type]


class ProbitKernel(MCMCKernel):
    """Use as `MCMC(ProbitKernel(), ...).run(key, model)`, with a model from `js.build_model`.

    The collapsed kernel tunes itself during `num_warmup`, each chain on its own.
    """

    sample_field = "z"

    def __init__(self, kernel: str = "collapsed") -> None:
        if kernel not in ("collapsed", "gibbs"):
            raise InputError(f"kernel is {kernel!r}. Choose collapsed or gibbs.")
        self._tuned, self._num_warmup = kernel == "collapsed", 0

    @staticmethod
    def model(*_: Any, **__: Any) -> None:
        """The NumPyro model, which ArviZ traces for observed sites. This kernel has none."""

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> ProbitState:
        """Start at `init_params` if it is a `State`, and otherwise at random."""
        model, self._num_warmup = _model(model_args, model_kwargs), num_warmup
        if not isinstance(init_params, State | None):
            raise InputError(
                f"init_params is a {type(init_params).__name__}. Give a js.kernels.State, or none."
            )

        def start(key: Array, given: State | None, model: Model) -> ProbitState:
            start_key, key = jax.random.split(key)
            state = init(start_key, model) if given is None else given
            tuning = untuned(model) if self._tuned else None
            none, z = jnp.zeros_like(state.coef[0, 0]), _sites(state, model)
            return ProbitState(z, state, tuning, none, none, jnp.zeros((), jnp.int32), key)

        one = start if is_prng_key(rng_key) else jax.vmap(start, (0, 0, None), _CHAIN_AXES)
        return jax.jit(one)(rng_key, init_params, model)

    def sample(self, state: ProbitState, model_args: Any, model_kwargs: Any) -> ProbitState:
        """Run one sweep, after retuning if a window of warm-up has just ended."""
        model = _model(model_args, model_kwargs)
        if is_prng_key(state.rng_key):
            return self._sweep(state, model)
        return jax.vmap(self._sweep, (_CHAIN_AXES, None), _CHAIN_AXES)(state, model)

    def _sweep(self, chain: ProbitState, model: Model) -> ProbitState:
        tuning, accepted, now = chain.tuning, chain.accepted, chain.iteration
        if tuning is not None:
            given = chain.state, model, now, self._num_warmup
            tuning, accepted = tune_if_due(tuning, accepted, *given)
        key, next_key = jax.random.split(chain.rng_key)
        state, info = step(key, chain.state, model, tuning)
        z, rate = _sites(state, model), info.acceptance_rate
        return ProbitState(z, state, tuning, rate, accepted + rate, now + 1, next_key)

    def get_diagnostics_str(self, state: ProbitState) -> str:
        return f"acceptance {state.acceptance_rate.mean():.2f}"


def _sites(state: State, model: Model) -> dict[str, Array]:
    effects = report_effects(state, model)
    return identify(state, model)._asdict() | ({"report_effects": effects} if effects.size else {})


def _model(args: Any, kwargs: Any) -> Model:
    given = [*args, *(kwargs or {}).values()]
    if len(given) != 1 or not isinstance(given[0], Model):
        found = ", ".join(type(x).__name__ for x in given) or "nothing"
        raise InputError(f"The run was given {found}. Call mcmc.run(key, js.build_model(...)).")
    return jax.tree.map(jnp.asarray, given[0])
