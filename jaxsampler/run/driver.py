"""Run the chains: warm up, then draw until the count is reached or the run has converged."""

import json
import math
import time
from dataclasses import asdict, replace

import jax
import numpy as np

from ..common.cores import one_blas_thread
from ..kernels.tuning import windows
from ..model.build import arrange
from ..model.catalogue import describe
from ..model.description import Description, Room
from ..model.draws import join_loadings, name_draws, split_loadings
from ..model.problem import Problem
from ..model.room import bucket, room_of
from . import convergence, imputations, layout, memory
from .checkpoint import Checkpoint, Saved
from .engine import Engine
from .position import Position, grown, restore, store, with_draws
from .programs import CAPACITY
from .progress import Bar
from .records import Monitor, Run, Settings
from .settings import check_settings, complete
from .stopping import Stopping
from .verdict import verdict

_CALL_SECONDS = 1.0
# Hosts must agree on every call, so they cannot size calls or time checkpoints by their clocks.
_CALLS_BETWEEN_SHARED_CHECKPOINTS = 16


def sample(problem: Problem, settings: Settings, monitor: Monitor, room: Room | None = None) -> Run:
    """Run from the start, or from the checkpoint if there is one. Arrays fill `room` at least."""
    check_settings(settings)
    with one_blas_thread():
        description = describe(problem, settings.model, settings.prior, settings.cluster_rank)
    room = bucket(room or room_of(problem, description))
    return _Job(problem, replace(description, room=room), settings, monitor, None).run()


def extend(
    problem: Problem, settings: Settings, run: Run, num_samples: int | None, monitor: Monitor
) -> Run:
    """Continue `run` for `num_samples` draws, or until converged but for `max_samples` at most."""
    # What was left to defaults is taken from the run, since a later release may have others.
    warmup, dtype = int(run.info["num_warmup"]), str(run.info["dtype"])
    settings = replace(settings, num_samples=num_samples, num_warmup=warmup, dtype=dtype)
    check_settings(settings)
    return _Job(problem, run.description, settings, monitor, run).run()


class _Job:
    def __init__(
        self,
        problem: Problem,
        description: Description,
        given: Settings,
        monitor: Monitor,
        earlier: Run | None,
    ) -> None:
        self.began = time.perf_counter()
        self.problem, self.earlier = problem, earlier
        first = 0 if earlier is None else int(earlier.info["num_samples"])
        folder = monitor.checkpoint
        self.checkpoint = Checkpoint(folder, problem, given, first) if folder else None
        fresh = Saved(description, complete(given, len(description.blocks)), {})
        saved = self.checkpoint.read() if self.checkpoint else None
        self.description, self.settings, self.saved = saved or fresh
        self.num_warmup = self.settings.num_warmup or 0
        with one_blas_thread():
            self.model = arrange(problem, self.description, str(self.settings.dtype))
        self.layout = layout.plan(self.model, given.num_chains, given.kernel == "collapsed")
        self.stopping = Stopping(self.settings, first, memory.last_draw(self.model, given, first))
        self.bar = Bar(monitor.label, monitor.progress and jax.process_index() == 0)
        self.sweeps_per_call, self.calls = 4, 0

    def run(self) -> Run:
        with self.bar, one_blas_thread():
            self.engine = Engine(self.model, len(self.problem.answers), self.layout, self.settings)
            self.at = restore(self.saved, self.engine) if self.saved else self._begin()
            self._show()
            interrupted = False
            try:
                self._warm_up()
                self._draw()
                while onward := self.stopping.onward(self.at):
                    self.at = onward
                    self._draw()
            except KeyboardInterrupt:
                interrupted, self.stopping.latest = True, None
                if not self.at.count:
                    raise
            finally:
                self.engine.pool.shutdown(cancel_futures=True)
                chains = self._save()
            return self._finish(chains, interrupted)

    def _begin(self) -> Position:
        settings, earlier, target = self.settings, self.earlier, self.stopping.first_target
        if earlier is None:
            groups = self.engine.start(settings.num_superchains or settings.num_chains)
            return Position(groups, self.engine.untuned, target=target)
        arrays = with_draws(earlier.chains, join_loadings(earlier.draws, earlier.loadings))
        return replace(restore(arrays, self.engine), target=target)

    def _warm_up(self) -> None:
        for window in windows(self.num_warmup):
            while (at := self.at).iteration < window.end:
                sweeps = min(window.end - at.iteration, self.sweeps_per_call)
                began = time.perf_counter()
                groups, _, _ = self.engine.advance(at.groups, at.tuning, at.iteration, sweeps, 1)
                self._moved(replace(at, groups=groups, iteration=at.iteration + sweeps), began)
            if at.tuning is not None and at.tuned_at < window.end:
                groups, tuning = self.engine.retune(at.groups, at.tuning, window)
                self.at = replace(at, groups=groups, tuning=tuning, tuned_at=window.end)

    def _draw(self) -> None:
        """Draw up to the target."""
        thin = self.settings.thin
        while (at := self.at).count < at.target:
            # By the draws made, so that an interrupted run has its imputations too. The first few
            # are passed over, since each kept state costs a call.
            reach = max(at.count, min(at.target, 128))
            stride = imputations.stride(reach, self.settings.kept_per_chain)
            count = min(at.target - at.count, stride - at.count % stride, CAPACITY)
            count = min(count, max(self.sweeps_per_call // thin, 1))
            began = time.perf_counter()
            groups, new, last = self.engine.advance(at.groups, at.tuning, at.iteration, thin, count)
            kept = {k: x for k, x in at.kept.items() if k % stride == 0}
            last = last._replace(completed=last.completed ^ np.packbits(self.description.reversed))
            moved = replace(
                at,
                groups=groups,
                iteration=at.iteration + count * thin,
                count=at.count + count,
                room=grown(at, name_draws(*new, self.problem, self.description)),  # type: ignore[arg-type]
                kept=kept | {at.count + count: last},
            )
            self._moved(moved, began)
            if self.bar.shown:
                self.stopping.peek(moved, at.count)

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
        at, found = self.at, self.stopping.latest
        self.bar.show(
            "warming up" if at.iteration < self.num_warmup else "sampling",
            at.iteration,
            self.num_warmup + self.stopping.expected(at) * self.settings.thin,
            found.worst_r_hat if found else None,
        )

    def _save(self) -> dict[str, np.ndarray]:
        arrays = store(self.at, self.engine)
        if self.checkpoint:
            whole = with_draws(arrays, self.at.draws)
            self.checkpoint.write(Saved(self.description, self.settings, whole))
        return arrays

    def _finish(self, chains: dict[str, np.ndarray], interrupted: bool) -> Run:
        found = self.stopping.latest or self.stopping.assess(self.at)
        self._show()
        draws, loadings = split_loadings(self.at.draws)
        spent = {} if self.earlier is None else self.earlier.info
        priors = {block.name: asdict(block.prior) for block in self.description.blocks}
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
            "prior": json.dumps(priors, default=float),
            "interrupted": interrupted,
        }
        return Run(
            draws=draws,
            loadings=loadings,
            **imputations.select(self.at.kept, self.settings.max_imputations)._asdict(),
            diagnostics=convergence.by_name(found, draws),
            converged=found.passed,
            verdict=verdict(found, list(draws), self.description, self.settings, interrupted),
            info=info,
            chains=chains,
            description=self.description,
        )
