"""The parameters through which a framework plugs into the preparation of Java scripts."""

from dataclasses import dataclass, field

from crashlab_worker.runtimes.outlines.call_names import CallNames


@dataclass(frozen=True)
class ScriptConventions:
    """How scripts refer to a framework's API. Each prefix ends with a dot."""

    # The packages whose calls are framework work, and whose exceptions are framework errors.
    package_prefixes: tuple[str, ...]
    # The packages among which classes moved between releases, so that an import may need to be repaired.
    relocatable_prefixes: tuple[str, ...] = ()
    # Package patterns in order of preference, for a simple name that exists in several packages. The preferred ones
    # rank after the JDK's core packages, and the fallback ones after the rest of the JDK and common libraries.
    preferred_packages: tuple[str, ...] = ()
    fallback_packages: tuple[str, ...] = ()
    # The nested classes that are preferred to a top-level class with the same simple name.
    preferred_nested_classes: tuple[str, ...] = ()
    call_names: CallNames = field(default_factory=CallNames)
