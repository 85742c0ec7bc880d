"""`lstm_epoch` in a process where Numba and PyTorch use no more than AVX2. It needs an x86 processor."""

import os
import subprocess
import sys
from pathlib import Path

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def main(graphs=()):
    script = "import sys; from benchmarks.lstm_epoch import main; main(sys.argv[1:])"
    sys.stdout.flush()
    subprocess.run(
        [sys.executable, "-c", script, *graphs],
        env=os.environ | AVX2,
        cwd=Path(__file__).parents[1],
        check=True,
    )
