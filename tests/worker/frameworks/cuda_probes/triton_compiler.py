"""Builds Triton's C extension without linking the driver. Runs in a sandbox with PyTorch's CUDA launch spec."""

import os
from pathlib import Path

from triton.backends.nvidia import driver
from triton.runtime.build import _build

assert not os.environ["CC"].startswith("/usr/")
source = Path(driver.__file__).with_name("driver.c")
library = _build("cuda_utils", str(source), str(Path.cwd()), [], driver.include_dir, [])
assert Path(library).read_bytes().startswith(b"\x7fELF")
print("the extension compiles")
