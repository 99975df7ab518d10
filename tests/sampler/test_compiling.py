"""Programs on disk, and what a run does in place of compiling."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import geweke
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsampler as js
from jaxsampler.common.lazy import collector_paused
from jaxsampler.kernels import collapsed, item, start, tuning
from jaxsampler.run import compiling, fingerprint, program_files, programs
from jaxsampler.run.keys import WRITTEN_OUT

X = np.arange(3, dtype=np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(program_files.VARIABLE, str(tmp_path / "programs"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    yield tmp_path / "programs"
    jax.config.update("jax_compilation_cache_dir", before)


def save(key, factor=2):
    program_files.save(key, jax.jit(lambda x: factor * x).lower(X).compile())


def load(key):
    return program_files.load(key, jax.devices()[:1])


def test_a_second_process_traces_nothing_and_draws_the_same(folder, tmp_path):
    """With five items a sweep calls LAPACK., which only tracing would have loaded."""
    script = (
        "import sys, jax, job\n"
        "if sys.argv[2] == 'loads': jax.random.wrap_key_data = None\n"
        "job.main(sys.argv[1], items=5, num_chains=2, num_samples=9)"
    )

    def run(way):
        command = [sys.executable, "-c", script, tmp_path / "out.npz", way]
        options = {"cwd": Path(__file__).parent, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return dict(np.load(tmp_path / "out.npz")), done.stderr

    (first, _), (second, messages) = run("compiles"), run("loads")
    assert not messages
    for name, values in first.items():
        assert_array_equal(values, second[name])


def test_a_program_is_found_only_under_its_key(folder):
    save("a")
    assert_array_equal(load("a")(X), 2 * X)
    assert load("b") is None
    (file,) = folder.iterdir()
    file.rename(folder / program_files._name("b"))
    assert load("b") is None


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + bytes([x[99] ^ 1]) + x[100:]]
)
def test_a_damaged_file_is_passed_over_and_replaced(folder, damage):
    save("a")
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert load("a") is None
    save("a")
    assert_array_equal(load("a")(X), 2 * X)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_private_files_are_used(folder):
    save("a")
    (file,) = folder.iterdir()
    assert not (folder.stat().st_mode | file.stat().st_mode) & 0o077
    for path in (file, folder):
        mode = path.stat().st_mode
        path.chmod(mode | 0o020)
        assert load("a") is None
        path.chmod(mode)
    folder.chmod(0o777)
    save("b")
    assert list(folder.iterdir()) == [file]


def test_an_empty_name_or_jaxs_own_cache_turns_it_off(folder, tmp_path, monkeypatch):
    program = jax.jit(lambda x: 2 * x).lower(X).compile()
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv(program_files.VARIABLE, "")
        patch.setattr(program_files, "user_cache_path", lambda _: tmp_path)
        program_files.save("a", program)
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "jax"))
    program_files.save("a", program)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file")
    save("a")
    assert load("a") is None and folder.read_text() == "a file"


def test_the_longest_unused_go_first_and_other_files_stay(folder, monkeypatch):
    for age, key in enumerate("ab"):
        save(key)
        os.utime(folder / program_files._name(key), (age, age))
    sizes = [file.stat().st_size for file in folder.iterdir()]
    monkeypatch.setattr(program_files, "MOST_BYTES", 1.25 * sum(sizes))
    (folder / "notes.txt").write_text("mine")
    load("a")
    save("c")
    assert [load(key) is not None for key in "abc"] == [True, False, True]
    assert (folder / "notes.txt").exists()


def test_rival_writers_leave_one_whole_file(folder):
    def write_and_read(_):
        save("a")
        return load("a")(X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(write_and_read, range(8))), [2 * X] * 8)
    assert len(list(folder.iterdir())) == 1


def test_changed_code_has_another_fingerprint_or_none(monkeypatch):
    found = [fingerprint.of_code(programs.advance), fingerprint.of_code(programs.measure)]
    for change in [
        (collapsed, "_REFLECTION", 0.5),
        (item, "predict", item.evaluate),
        (fingerprint, "_SOURCE", "another release"),
    ]:
        monkeypatch.setattr(*change)
        found.append(fingerprint.of_code(programs.advance))
    assert all(found) and len(set(found)) == len(found)
    monkeypatch.setattr(item, "cell_terms", lambda *_: None)
    assert fingerprint.of_code(programs.advance) is None


def test_a_planted_function_is_compiled_and_never_kept(folder, monkeypatch):
    x = jax.device_put(X)
    states = js.kernels.State(*[x[None]] * len(js.kernels.State._fields))
    arguments = None, programs.Chains(jnp.zeros(1, int), states, x), jnp.ones((), int)
    for factor in (2, 3):
        monkeypatch.setattr(programs, "curvature", lambda s, _, k=factor: k * s.coef[None, None])
        program = compiling.compiling(programs.measure, arguments, x.sharding).result()
        assert_array_equal(program(*arguments)[0, 0], factor * X)
    assert not folder.exists()


def test_settings_are_part_of_the_fingerprint(monkeypatch):
    found = [fingerprint.of_setting(jax.devices())]
    with jax.default_matmul_precision("bfloat16"):
        found.append(fingerprint.of_setting(jax.devices()))
    for change in [
        lambda: monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_max_isa=AVX"),
        lambda: monkeypatch.setattr(jax, "__version__", "99"),
        lambda: monkeypatch.setattr(fingerprint, "_processor", lambda: ["another"]),
    ]:
        change()
        found.append(fingerprint.of_setting(jax.devices()))
    assert len(set(found)) == len(found)


@pytest.mark.parametrize("on", [False, True])
def test_the_garbage_collector_is_left_as_it_was(on):
    frozen = gc.get_freeze_count()
    (gc.enable if on else gc.disable)()
    try:
        with pytest.raises(KeyboardInterrupt), collector_paused():
            assert not gc.isenabled()
            raise KeyboardInterrupt
        assert gc.isenabled() == on and gc.get_freeze_count() == frozen
    finally:
        gc.enable()


def test_a_fit_waits_for_no_library_that_it_does_not_use():
    script = "import sys, jaxsampler as js; js.fit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = {"scipy.stats", "formulaic", "clevercsv", "matplotlib", "xarray", "numpyro"}
    assert "jaxsampler.run.engine" in loaded and not slow.intersection(loaded)


def test_written_out_keys_give_jaxs_own_numbers():
    def numbers(kind):
        key = jax.random.wrap_key_data(np.array([7, 4_000_000_000], np.uint32), impl=kind)
        keys = jax.random.split(jax.random.fold_in(key, 12345), (2, 3))
        uniform = jax.vmap(lambda own: jax.random.uniform(own, (4, 5)))(keys[1])
        return jax.random.key_data(keys), uniform, jax.random.bits(keys[0, 1], (9,), np.uint16)

    with jax.threefry_partitionable(True):
        found = [jax.jit(numbers, static_argnums=0)(x) for x in (WRITTEN_OUT, "threefry2x32")]
    jax.tree.map(assert_array_equal, *found)


@pytest.mark.parametrize("case", geweke.CASES)
def test_a_start_is_the_same_in_numpy_and_jax(case):
    model = jax.device_get(geweke.small_model(**geweke.CASES[case])[0])

    def normals(count, dtype):
        return np.random.default_rng(0).standard_normal(count, dtype)

    traced = jax.jit(lambda m: start.scattered(lambda *x: jnp.asarray(normals(*x)), m))(model)
    for ours, theirs in zip(start.scattered(normals, model), traced, strict=True):
        assert isinstance(ours, np.ndarray) and ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=1e-4)


def test_a_middling_acceptance_earns_a_step_only_where_steps_are_few():
    steps, accepted = np.array([2, 2, 5, 5]), np.array([8, 9.2, 8, 6], np.float32)
    first = jax.device_get(tuning.untuned(js.build_model(np.eye(4))))
    first = first._replace(angle=np.float32(0.7 * np.pi / steps), climbing=np.False_)
    found = tuning.retune(first, first.curvature, accepted, tuning.Window(10, 10, 0.7))
    assert_array_equal(found.num_steps, [3, 2, 5, 7])


@pytest.mark.parametrize("progress", [0.1, 0.7])
def test_retuning_is_the_same_in_numpy_and_jax(progress):
    first = jax.device_get(tuning.untuned(js.build_model(np.eye(4))))._replace(climbing=np.False_)
    root = np.random.default_rng(0).standard_normal((4, 5, 20), np.float32)
    measured, accepted = root @ root.mT, np.array([1, 6, 8, 10], np.float32)
    measured[1, 2, 2], measured[2, 0, 0] = np.nan, -9
    given = first, measured, accepted, tuning.Window(*np.array([10, 10, progress], np.float32))
    found = tuning.retune(*given)
    assert_array_equal(found.root[1:3], first.root[1:3])
    assert_allclose(found.root[0] @ found.root[0].T @ found.curvature[0], np.eye(5), atol=1e-3)
    for ours, theirs in zip(found, jax.jit(tuning.retune)(*given), strict=True):
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=1e-4)
