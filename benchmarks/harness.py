"""What the benchmarks share: options, timing of whole processes, peers' environments, tables."""

import argparse
import compileall
import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

ROOT = Path(__file__).resolve().parent.parent
GRAPHSEER = str(Path(sys.executable).with_name("graphseer"))
CORES = psutil.Process().cpu_affinity()
PEERS = {
    "chemprop": ["chemprop==2.3.1"],
    "transformers": ["transformers==4.40.2", "cython<3", "numpy<2", "setuptools"],
}
# Each library reads its variable once, as it loads. NumPy ignores the names of its other versions.
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL "
    "AVX512_ICL AVX512_SPR",
}


class _HoldToAvx2(argparse.Action):
    """Starts the benchmark again, as its imports have already loaded the libraries."""

    def __call__(self, *_):
        if not AVX2.items() <= os.environ.items():
            os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)


def parser(description, data=True):
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--data", type=Path, required=data, help="the folder of data sets")
    options.add_argument(
        "--avx2", action=_HoldToAvx2, nargs=0, help="hold graphseer and its peers to AVX2"
    )
    return options


def threaded_parser(description):
    options = parser(description)
    options.add_argument(
        "--threads", type=int, nargs="+", default=sorted({len(CORES), 1}, reverse=True)
    )
    return options


def peer_bin(name):
    """The bin folder of a peer's own environment, which is created on first use."""
    home = ROOT / ".peers" / name
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for packages in (["torch==2.13.0"], PEERS[name]):
            subprocess.run([home / "bin/pip", "install", "-q", *packages], check=True)
        (home / "ready").touch()
    return home / "bin"


@contextlib.contextmanager
def fresh_install(read_only=False):
    """Processes that start in this block run a new copy of graphseer, with no compiled kernel.

    So the first run is cold, and later ones are warm. With `read_only` they can write neither to
    the copy nor to their home, as in a container.
    """
    with tempfile.TemporaryDirectory() as scratch:
        site, temporary = Path(scratch, "site"), Path(scratch, "tmp")
        shutil.copytree(ROOT / "src", site, ignore=shutil.ignore_patterns("__pycache__"))
        compileall.compile_dir(site, quiet=1)  # as pip does
        temporary.mkdir()
        if read_only:
            subprocess.run(["chmod", "-R", "a-w", site], check=True)
            ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE: binds root too
        places = dict.fromkeys(("PYTHONPATH", "HOME", "XDG_CACHE_HOME"), str(site))
        with mock.patch.dict(os.environ, places, TMPDIR=str(temporary)):
            os.environ.pop("NUMBA_CACHE_DIR", None)
            yield


@dataclass
class Run:
    seconds: float
    megabytes: float  # the peak, summed over the process and its children
    output: str


def run(command, threads, cwd=None):
    """Time a whole process that is held to that many cores."""
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "MKL", "OPENBLAS")}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            [str(part) for part in command],
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=os.environ | limits,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:threads]),
        )
        peak = 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            # Short runs are polled finely; long ones are not slowed by the polling.
            time.sleep(min(0.1, (time.perf_counter() - start) / 100))
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{text[-3000:]}")
    return Run(seconds, peak / 1e6, text)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print_row(*names)
    print_row(*["---"] * len(names))


def cpu_seconds(command):
    """The CPU time of a whole process on one thread, which other work barely disturbs."""
    limits = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}
    before = os.times()
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, env=os.environ | limits
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-3000:]}")
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
