"""Installs gdb, and starts a runner under it inside the sandbox."""

from dataclasses import replace
from pathlib import Path

from crashlab_worker.runtimes.launch_spec import LaunchSpec
from crashlab_worker.toolchains.conda import ensure_conda_environment
from crashlab_worker.toolchains.installer import Installer

# The subdirectory of the case's directory that `add_programs` copies to.
PROGRAM_DIRECTORY = ".crashlab"
_PROGRAM_SOURCE_DIRECTORY = Path(__file__).with_name("programs")
_SETTINGS_SCRIPT = "settings.gdb"


def install_gdb(installer: Installer) -> Path:
    """Return the prefix of an environment that contains gdb. Raises `CouldNotRunError`."""
    return ensure_conda_environment(installer, "gdb", ["gdb >=14"])


def build_gdb_argv(gdb_prefix: Path) -> tuple[str, ...]:
    """Return the command for a gdb that reads no configuration file, and runs no script that a library names."""
    return (str(gdb_prefix / "bin/gdb"), "-nx", "-iex", "set auto-load off")


def build_script_options(script_name: str) -> tuple[str, ...]:
    """Return the options with which gdb executes the common settings, and then `script_name` of programs/."""
    return ("-x", f"{PROGRAM_DIRECTORY}/{_SETTINGS_SCRIPT}", "-x", f"{PROGRAM_DIRECTORY}/{script_name}")


def add_programs(launch_spec: LaunchSpec, gdb_prefix: Path) -> LaunchSpec:
    """Return `launch_spec` with gdb mounted, and with the files of programs/ in PROGRAM_DIRECTORY."""
    paths = filter(Path.is_file, _PROGRAM_SOURCE_DIRECTORY.iterdir())
    return replace(
        launch_spec,
        mounts=(*launch_spec.mounts, gdb_prefix),
        files={**launch_spec.files, **{f"{PROGRAM_DIRECTORY}/{path.name}": path for path in paths}},
    )


def wrap_with_gdb(gdb_prefix: Path, launch_spec: LaunchSpec) -> LaunchSpec:
    """Return `launch_spec` with its runner under gdb, which prints the native stack at a fatal signal."""
    gdb_argv = (*build_gdb_argv(gdb_prefix), "-batch", *build_script_options("native_stack.gdb"), "--args")
    runner = replace(launch_spec.runner, argv=gdb_argv + launch_spec.runner.argv, stack_signal=None)
    return replace(add_programs(launch_spec, gdb_prefix), runner=runner)
