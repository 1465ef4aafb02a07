"""The runtimes that frameworks run on, each with its language."""

from dataclasses import dataclass
from typing import Literal

LanguageName = Literal["java", "python"]


@dataclass(frozen=True)
class RuntimeSpec:
    # Precedes the version in text for users, as in "JDK 11".
    title: str
    # Matches the normalized versions of this runtime, and those of no other.
    version_pattern: str
    language: LanguageName
    script_stem: str
    script_suffix: str

    @property
    def default_script_name(self) -> str:
        """The file name of an inline or extracted script."""
        return self.script_stem + self.script_suffix

    def matches_script(self, script_name: str) -> bool:
        return script_name.lower().endswith(self.script_suffix)


JVM = RuntimeSpec("JDK", r"\d+", language="java", script_stem="Repro", script_suffix=".java")
PYTHON = RuntimeSpec("Python", r"\d\.\d.*", language="python", script_stem="repro", script_suffix=".py")
RUNTIMES_BY_LANGUAGE = {runtime.language: runtime for runtime in (JVM, PYTHON)}
