"""The two samplers, as pure functions for one chain in BlackJAX's `init` and `step` style."""

from ..model.arrays import Hyperparameters, Info, Model, State
from . import collapsed, gibbs
from .algorithm import Kernel, build_kernel, warm_up
from .quantities import Quantities, identify, report_effects, true_answers
from .start import init
from .tuning import Tuning

__all__ = [
    "Hyperparameters",
    "Info",
    "Kernel",
    "Model",
    "Quantities",
    "State",
    "Tuning",
    "build_kernel",
    "collapsed",
    "gibbs",
    "identify",
    "init",
    "report_effects",
    "true_answers",
    "warm_up",
]
