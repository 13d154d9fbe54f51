import os
import subprocess
import sys

from graphseer import kernel_cache

# Permissions don't bind root, so the script answers for them.
READ_ONLY = """
import os, numba, numpy
os.access = lambda path, mode, real=os.access: mode != os.W_OK and real(path, mode)
from graphseer.graphs.topology import components
components(2, numpy.array([0]), numpy.array([1]))
print(sum(components.stats.cache_hits.values()))
"""


def test_a_read_only_install_compiles_once(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    hits = [int(subprocess.check_output([sys.executable, "-c", READ_ONLY])) for _ in range(2)]
    assert hits == [0, 1]
    assert list(tmp_path.glob("graphseer-kernels-*/*/*components*"))


def test_a_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    monkeypatch.setattr(kernel_cache, "_writable", lambda folder: False)
    monkeypatch.setattr(kernel_cache, "SHARED", (tmp_path / "open", tmp_path))
    name = f"graphseer-kernels-{os.getuid()}"
    (tmp_path / "open" / name).mkdir(parents=True)
    (tmp_path / "open" / name).chmod(0o777)
    kernel_cache.provide()
    assert os.environ == {"NUMBA_CACHE_DIR": str(tmp_path / name)}


def test_a_home_that_is_a_file_holds_no_cache(tmp_path):
    (tmp_path / "null").touch()
    assert kernel_cache._writable(tmp_path / "home/.cache")
    assert not kernel_cache._writable(tmp_path / "null/.cache")
