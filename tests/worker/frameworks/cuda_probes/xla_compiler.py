"""Checks ptxas and libdevice at the paths that XLA uses. Runs in a sandbox with TensorFlow's CUDA launch spec."""

import os
import shutil
import subprocess
from pathlib import Path

import tensorflow as tf

# XLA aborts on an unknown flag, so this validates XLA_FLAGS.
assert tf.function(tf.sin, jit_compile=True)(0.0) == 0

data_directory = Path(os.environ["XLA_FLAGS"].rpartition("--xla_gpu_cuda_data_dir=")[2])
assert (data_directory / "nvvm/libdevice/libdevice.10.bc").read_bytes().startswith(b"BC\xc0\xde")
assert shutil.which("ptxas") == str(data_directory / "bin/ptxas")
Path("kernel.ptx").write_text(
    ".version 6.0\n.target sm_60\n.address_size 64\n.visible .entry noop() { ret; }\n"
)
for architecture in ("sm_75", "sm_90"):
    subprocess.run(["ptxas", f"-arch={architecture}", "kernel.ptx", "-o", "kernel.cubin"], check=True)
    assert Path("kernel.cubin").read_bytes().startswith(b"\x7fELF")
print("ptxas and libdevice work")
