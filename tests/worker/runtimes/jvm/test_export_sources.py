"""Tests the source file of an exported Java script."""

from types import SimpleNamespace

from crashlab_worker.runtimes.jvm.export.sources import export_script, find_public_class

MERGED_PROJECT = """\
import java.util.List;

public class App {
    public static void main(String[] args) {}
}

@Deprecated
public final class Loader {
    public static class Options {}
}
"""


def test_only_the_first_top_level_class_stays_public():
    launch_spec = SimpleNamespace(
        job={"source": "Repro.java", "main_class": "App"}, files={"Repro.java": MERGED_PROJECT.encode()}
    )
    source, _ = export_script(launch_spec)
    assert source == MERGED_PROJECT.replace("public final class", "final class")
    assert find_public_class(source) == "App"
