"""What can be checked about a GPU's program without a GPU."""

import re

import geweke
import jax
import jax.numpy as jnp
import pytest

from jaxsampler.kernels.tuning import untuned
from jaxsampler.run import programs


@pytest.mark.parametrize("collapsed", [False, True])
def test_cuda_program_has_no_callback_float64_or_reduced_precision(collapsed, monkeypatch):
    model = jax.tree.map(jnp.asarray, geweke.small_model("cr-probit")[0])
    seed, numbers = jnp.zeros(2, "uint32"), jnp.arange(10)
    chains = jax.eval_shape(programs.start, model, seed, numbers, numbers)
    arguments = model, untuned(model) if collapsed else None, seed, chains, jnp.zeros(3, "int32")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    traced = jax.jit(lambda *given: programs.advance(*given)).trace(*arguments)
    text = traced.lower(lowering_platforms=("cuda",)).as_text()

    assert "callback" not in text and "f64" not in text
    products = re.findall(r"stablehlo\.dot_general.*", text)
    assert products and all("HIGHEST" in line for line in products)
    # A scatter that adds would sum in a different order on every run.
    scatters = re.findall(r'"stablehlo\.scatter".*', text)
    assert all("unique_indices = true" in line for line in scatters)
