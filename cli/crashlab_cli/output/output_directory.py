"""The `--out` directory. It holds one run's artifacts, and never deletes a file that the user wrote or edited."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import typer

from crashlab.domain.result import FinishedRun
from crashlab.domain.submission import Submission
from crashlab.primitives.errors import InvalidInputError
from crashlab.primitives.files import compute_digest, open_file
from crashlab_cli.output.terminal import print_progress

# Maps the name of each file that crashlab wrote to its digest.
_MANIFEST_NAME = ".crashlab-saved.json"
_LOG_PREFIXES = ("trial-", "setup.", "cpu-")


class OutputDirectory:
    def __init__(self, path: Path, source: str, submission: Submission) -> None:
        """Validate `path` before the run starts, so that an unusable directory does not waste the run."""
        self._path, self._source = path.resolve(), Path(source).resolve()
        input_paths = (file for file in submission.files.values() if isinstance(file, Path))
        self._inputs = {self._source, *(file.resolve() for file in input_paths)}
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._previous_manifest = (
                dict(json.loads((path / _MANIFEST_NAME).read_bytes())) if any(path.iterdir()) else {}
            )
        except FileNotFoundError, ValueError, TypeError:
            raise InvalidInputError(
                "--out", f"{path} contains other files; use a new or empty directory"
            ) from None
        except OSError as error:
            raise InvalidInputError("--out", f"{path}: {error.strerror}") from None

    def save_run(self, finished_run: FinishedRun) -> None:
        """Write the run's artifacts. The result is already on stdout, so a failure is reported only on stderr."""
        try:
            self._write_files(finished_run)
        except OSError as error:
            print_progress(f"crashlab: could not save {error.filename or self._path}: {error.strerror}")
            raise typer.Exit(1) from None
        print_progress(f"Saved in {self._path}")

    def _write_files(self, finished_run: FinishedRun) -> None:
        manifest = self._remove_previous_files()
        texts = {**finished_run.artifacts, "result.json": finished_run.result.model_dump_json(indent=2)}
        files = {**finished_run.binary_files, **{name: text.encode() for name, text in texts.items()}}
        try:
            for name, file in files.items():
                target = self._path / name
                # Copying a file onto itself would truncate it.
                if isinstance(file, Path) and target.exists() and file.samefile(target):
                    continue
                if name not in manifest:
                    _back_up_file(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                with open_file(file) as source, target.open("wb") as target_file:
                    shutil.copyfileobj(source, target_file)
                manifest[name] = compute_digest(file)
        finally:
            (self._path / _MANIFEST_NAME).write_text(json.dumps(manifest))

    def _remove_previous_files(self) -> dict[str, str]:
        """Delete the previous run's unedited files.

        Returns the digests of those that are retained because they are this run's inputs.
        """
        # A reduced case may be rerun with its own directory as `--out`.
        contains_source = self._source.is_relative_to(self._path)
        retained_digests = {}
        for name, digest in self._previous_manifest.items():
            file = self._path / name
            is_inside = file.resolve() == file and file.is_relative_to(self._path)
            if not (is_inside and file.is_file() and compute_digest(file) == digest):
                continue
            if file in self._inputs or (contains_source and not name.startswith(_LOG_PREFIXES)):
                retained_digests[name] = digest
                continue
            file.unlink()
            with suppress(OSError):
                for directory in Path(name).parents[:-1]:
                    (self._path / directory).rmdir()
        return retained_digests


def _back_up_file(file: Path) -> None:
    """If `file` exists, rename it by appending `.edited` until the name is unused."""
    backup_path = file
    while backup_path.exists():
        backup_path = backup_path.with_name(f"{backup_path.name}.edited")
    if backup_path != file:
        file.rename(backup_path)
        print_progress(f"Renamed your {file.name} to {backup_path.name}")
