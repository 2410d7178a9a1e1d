"""Compiled kernels are reused exactly when their source is the same."""

import errno
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from numba.core import caching
from toy import python

import newsclf
from newsclf.kernels import hashing, jit

CALLER = """
from newsclf.kernels.hashing import scatter
from newsclf.kernels.jit import kernel

@kernel
def smallest():
    return scatter(1) >> 30
"""
RUN = "from newsclf.kernels.caller import smallest; print(smallest(), len(smallest.stats.cache_hits))"


def test_a_changed_helper_is_compiled_again_and_the_same_source_is_not(tmp_path):
    def install(name):
        ignored = shutil.ignore_patterns("__pycache__")
        package = shutil.copytree(Path(newsclf.__file__).parent, tmp_path / name / "newsclf", ignore=ignored)
        (package / "kernels/caller.py").write_text(CALLER)
        return package

    def answer_and_hits(package):
        done = python("-c", RUN, env={"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(tmp_path / "cache")})
        assert done.returncode == 0, done.stderr
        return tuple(map(int, done.stdout.split()))

    first = install("first")
    assert answer_and_hits(first) == (2, 0)
    helper = first / "kernels/hashing.py"
    helper.write_text(helper.read_text().replace("np.uint64(32)", "np.uint64(34)"))
    assert answer_and_hits(first) == (0, 0)
    assert answer_and_hits(install("second")) == (2, 1)


def test_on_windows_a_cache_file_that_another_process_holds_is_passed_over(monkeypatch):
    def held(*_):
        raise PermissionError(errno.EACCES, "in use")

    monkeypatch.setattr(caching, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(caching.IndexDataCacheFile, "load", held)
    assert jit.kernel(hashing.table_size)(20) == 64


def test_a_first_run_compiles_ahead_just_what_training_needs(tmp_path):
    code = """if True:
        import newsclf
        from pathlib import Path
        from newsclf.training import precompiling

        precompiling.compile_for_tokenising(), precompiling.compile_for_fitting()
        ahead = {*Path("cache").rglob("*.nbc")}
        newsclf.train("sample", preset="fast", out="model")
        print(*{path.name.split(".")[0] for path in {*Path("cache").rglob("*.nbc")} - ahead})
    """
    done = python("-c", code, cwd=tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {"minhash", "spans"}  # which reading the data and counting its words need
