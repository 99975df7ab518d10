"""Run the chains: warm up, then draw until the count is reached or the run has converged."""

import json
import math
import time
from dataclasses import asdict, replace

import jax
import numpy as np

from ..common.cores import one_blas_thread
from ..common.errors import InputError
from ..kernels.tuning import windows
from ..model.build import block_names, build_model
from ..model.prior import BlockPrior, Prior
from . import convergence, draws, imputations, layout
from .checkpoint import Checkpoint
from .convergence import MIN_ESS, Assessment
from .engine import Engine
from .position import Position, restore, store, with_draws
from .programs import CAPACITY
from .progress import Bar
from .records import Monitor, Problem, Run, Settings
from .settings import complete

_CALL_SECONDS = 1.0
# Hosts must agree on every call, so they cannot size calls or time checkpoints by their clocks.
_CALLS_BETWEEN_SHARED_CHECKPOINTS = 16


def sample(problem: Problem, settings: Settings, monitor: Monitor) -> Run:
    """Run from the start, or from the checkpoint if there is one."""
    return _Job(problem, settings, monitor, None).run()


def extend(
    problem: Problem, settings: Settings, run: Run, num_samples: int | None, monitor: Monitor
) -> Run:
    """Continue `run` for `num_samples` draws, or until converged but for `max_samples` at most."""
    # What was left to defaults is taken from the run, since a later release may have others.
    blocks = json.loads(str(run.info["prior"]))
    more = replace(
        settings,
        num_samples=num_samples,
        num_warmup=int(run.info["num_warmup"]),
        dtype=str(run.info["dtype"]),
        prior=Prior(**{name: BlockPrior(**fields) for name, fields in blocks.items()}),
    )
    return _Job(problem, more, monitor, run).run()


class _Job:
    def __init__(
        self, problem: Problem, settings: Settings, monitor: Monitor, earlier: Run | None
    ) -> None:
        self.began = time.perf_counter()
        self.settings = settings = complete(problem, settings)
        self.problem, self.earlier = problem, earlier
        self.num_warmup = settings.num_warmup or 0
        self.per_chain = math.ceil(settings.max_imputations / settings.num_chains)
        self.blocks = block_names(settings.model, problem.suspect is not None)
        self.model = build_model(
            problem.answers,
            problem.design,
            model=settings.model,
            suspect=problem.suspect,
            cluster=problem.cluster,
            weight=problem.weight,
            applicable=problem.applicable,
            prior=settings.prior,
            cluster_rank=settings.cluster_rank,
            dtype=str(settings.dtype),
        )
        self.layout = layout.plan(self.model, settings.num_chains, settings.kernel == "collapsed")
        self.first = 0 if earlier is None else int(earlier.info["num_samples"])
        self.last = self._last_draw()
        folder = monitor.checkpoint
        self.checkpoint = Checkpoint(folder, problem, settings, self.first) if folder else None
        self.bar = Bar(monitor.label, monitor.progress and jax.process_index() == 0)
        self.assessment: Assessment | None = None
        self.sweeps_per_call, self.calls = 4, 0

    def _last_draw(self) -> int:
        """Return the latest draw at which the run ends. Refuse one whose results cannot be held."""
        settings, (items, rows) = self.settings, self.model.answers.shape
        blocks, size = self.model.prior.variance.shape
        # Both stores are copied once: the draws as they grow, the imputations when selected.
        each = 2 * settings.num_chains * blocks * items * 8 * (size + items)
        states = 5 * settings.num_chains * self.per_chain * rows * math.ceil(items / 8)
        most = (layout.host_memory() - states) // each
        if most <= 0:
            raise InputError(
                f"{settings.max_imputations:,} imputations of {rows:,} rows need about "
                f"{states / 1e9:.3g} GB, more than this machine has. Lower max_imputations."
            )
        wanted = self.first + (settings.num_samples or settings.max_samples)
        if settings.num_samples and wanted > most:
            raise InputError(
                f"{wanted:,} draws in each of {settings.num_chains} chains need about "
                f"{wanted * each / 1e9:.3g} GB, and memory holds {most:,}. Set num_samples="
                f"{most} and thin={math.ceil(wanted / most) * settings.thin} to run as long."
            )
        return max(min(wanted, most), self.first)

    def run(self) -> Run:
        settings = self.settings
        saved = self.checkpoint.read() if self.checkpoint else None
        with self.bar, one_blas_thread():
            tuned = settings.kernel == "collapsed"
            self.engine = Engine(self.model, self.layout, settings.num_chains, settings.seed, tuned)
            self.at = self._begin() if saved is None else restore(saved, self.engine)
            self._show()
            interrupted = False
            try:
                self._warm_up()
                self._draw()
            except KeyboardInterrupt:
                interrupted, self.assessment = True, None
                if not self.at.count:
                    raise
            finally:
                self.engine.pool.shutdown(cancel_futures=True)
                chains = self._save()
            return self._finish(chains, interrupted)

    def _begin(self) -> Position:
        settings, earlier = self.settings, self.earlier
        soonest = max(3 * MIN_ESS // settings.num_chains, 16)
        target = self.last if settings.num_samples else min(max(soonest, self.first), self.last)
        if earlier is None:
            groups = self.engine.start(settings.num_superchains or settings.num_chains)
            return Position(groups, self.engine.untuned, target=target)
        arrays = with_draws(earlier.chains, draws.join_loadings(earlier.draws, earlier.loadings))
        return replace(restore(arrays, self.engine), target=target)

    def _warm_up(self) -> None:
        for end in windows(self.num_warmup):
            while (at := self.at).iteration < end:
                sweeps = min(end - at.iteration, self.sweeps_per_call)
                began = time.perf_counter()
                groups, _, _ = self.engine.advance(at.groups, at.tuning, at.iteration, sweeps, 1)
                self._moved(replace(at, groups=groups, iteration=at.iteration + sweeps), began)
            if at.tuning is not None and at.tuned_at < end:
                # With no warm-up there is one tuning, at the start, and it is final.
                progress = end / self.num_warmup if self.num_warmup else 1
                groups, tuning = self.engine.retune(
                    at.groups, at.tuning, end - max(at.tuned_at, 0), progress
                )
                self.at = replace(at, groups=groups, tuning=tuning, tuned_at=end)

    def _draw(self) -> None:
        thin = self.settings.thin
        while True:
            while (at := self.at).count < at.target:
                # By the draws made, so that an interrupted run has its imputations too. The first
                # few are passed over, since each kept state costs a call.
                reach = max(at.count, min(at.target, 128))
                stride = imputations.stride(reach, self.per_chain)
                count = min(at.target - at.count, stride - at.count % stride, CAPACITY)
                count = min(count, max(self.sweeps_per_call // thin, 1))
                began = time.perf_counter()
                groups, new, packed = self.engine.advance(
                    at.groups, at.tuning, at.iteration, thin, count
                )
                named = draws.name_draws(new, self.blocks, self.problem.to_original)
                moved = replace(
                    at,
                    groups=groups,
                    iteration=at.iteration + count * thin,
                    count=at.count + count,
                    room=draws.write(at.room, at.count, named, at.target),
                    kept={k: x for k, x in at.kept.items() if k % stride == 0}
                    | {at.count + count: packed},
                )
                self._moved(moved, began)
                if self.bar.shown and self.settings.num_samples:
                    self._peek(at.count)
            if self._check():
                return

    def _assess(self, only: np.ndarray | None = None) -> Assessment:
        identified, _ = draws.split_loadings(self.at.draws)
        self.assessment = convergence.assess(identified, self.settings.num_superchains, only)
        return self.assessment

    def _peek(self, before: int) -> None:
        """Give the bar an R-hat each time that a run of fixed length doubles."""
        count = self.at.count
        if 32 <= count <= self.last / 2 and count.bit_length() > before.bit_length():
            last = self.assessment
            self._assess(None if last is None or count <= 256 else last.index[last.worst()])

    def _check(self) -> bool:
        """Return whether the run is over. If it is not, set the next target.

        The quantities that were worst last time are tried first, and all only if those pass.
        """
        at = self.at
        final = at.count >= self.last
        found = None if final or at.watched is None else self._assess(at.watched)
        if found is None or found.passed:
            found = self._assess()
        if final or found.passed:
            return True
        growth = float(np.clip(1.05 * found.shortfall.max(), 1.1, 1.6))
        target = min(math.ceil(at.count * growth), self.last)
        self.at = replace(at, target=target, watched=found.index[found.worst()])
        return False

    def _moved(self, position: Position, began: float) -> None:
        """Record a call's result, size the next call, and checkpoint if one is due."""
        sweeps, self.at = position.iteration - self.at.iteration, position
        self.calls += 1
        if jax.process_count() > 1:
            self.sweeps_per_call = CAPACITY
            due = self.calls % _CALLS_BETWEEN_SHARED_CHECKPOINTS == 0
        else:
            self.sweeps_per_call = math.ceil(_CALL_SECONDS * sweeps / (time.perf_counter() - began))
            due = self.checkpoint is not None and time.monotonic() > self.checkpoint.due
        if due and self.checkpoint:
            self._save()
        self._show()

    def _show(self) -> None:
        at, found = self.at, self.assessment
        expected = at.target
        if found is not None and not self.settings.num_samples and at.count < at.target:
            expected = int(np.clip(found.count * found.shortfall.max(), at.target, self.last))
        self.bar.show(
            "warming up" if at.iteration < self.num_warmup else "sampling",
            at.iteration,
            self.num_warmup + expected * self.settings.thin,
            found.worst_r_hat if found else None,
        )

    def _save(self) -> dict[str, np.ndarray]:
        arrays = store(self.at, self.engine)
        if self.checkpoint:
            self.checkpoint.write(with_draws(arrays, self.at.draws))
        return arrays

    def _finish(self, chains: dict[str, np.ndarray], interrupted: bool) -> Run:
        found = self.assessment or self._assess()
        self._show()
        identified, loadings = draws.split_loadings(self.at.draws)
        verdict = convergence.describe(found, identified, self.problem.items, self.problem.terms)
        if interrupted:
            verdict = f"Interrupted; what was drawn is kept. {verdict}"
        if not found.passed:
            verdict += (
                " Do not rely on these results yet. Run longer: call fit.extend(), or raise "
                "num_samples, max_samples or thin."
            )
            if self.settings.kernel == "gibbs":
                verdict += ' The "collapsed" kernel converges much sooner.'
        spent = {} if self.earlier is None else self.earlier.info
        info: dict[str, float | int | str | bool] = {
            "num_warmup": self.num_warmup,
            "num_samples": self.at.count,
            "r_hat_limit": found.limit,
            "worst_r_hat": found.worst_r_hat,
            "worst_ess": found.worst_ess,
            "seconds": time.perf_counter() - self.began + float(spent.get("seconds", 0)),
            "compile_seconds": self.engine.compile_seconds + float(spent.get("compile_seconds", 0)),
            "device": f"{self.layout.mesh.size} x {self.layout.mesh.devices.flat[0].device_kind}",
            "dtype": str(self.settings.dtype),
            "prior": json.dumps(asdict(self.settings.prior), default=float),
            "interrupted": interrupted,
        }
        completed = imputations.select(self.at.kept, self.settings.max_imputations)
        diagnostics = convergence.by_name(found, identified)
        return Run(
            identified, loadings, completed, diagnostics, found.passed, verdict, info, chains
        )
