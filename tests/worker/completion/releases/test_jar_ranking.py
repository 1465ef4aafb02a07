"""Ranks DL4J's releases by generated jars on a loopback Maven mirror."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.frameworks.dl4j.releases import VERSIONS
from crashlab_worker.completion.releases.class_files import ClassFile
from tests.fixtures.archive_server import build_archive, build_class_file

FACTORY = "org/nd4j/linalg/factory/Nd4j"
ARRAY = "org/nd4j/linalg/api/ndarray/INDArray"
BUILDER = "org/nd4j/linalg/Graph$Builder"
BASE_BUILDER = "org/nd4j/linalg/BaseBuilder"
CODE = "Nd4j.rand(3);"
ONEDNN_ERROR = (
    "java.lang.RuntimeException: could not create a descriptor for a pooling forward propagation primitive"
)
REPRO_CASES = Path(__file__).parents[4] / "repro_cases"


def build_jar(index):
    """Return the jar of release `index`, in which `rand` starts at line 100 + index and calls `create` on the
    next line.
    """
    classes = {
        FACTORY: {
            f"rand(I)L{ARRAY};": {100 + index: "check", 101 + index: "create", 102 + index: "fill"},
            "create()V": {500: "<init>"},
        },
        ARRAY: {"legacySum()V" if index <= 3 else "sum()V": {}, f"mean({'II' if index == 6 else 'I'})V": {}},
        "org/nd4j/linalg/Graph": {},
        BASE_BUILDER: {f"name(I)L{BASE_BUILDER};": {}},
        BUILDER: {"<init>()V": {}, **({"causal()V": {}} if index == 8 else {})},
    }
    return build_archive(
        {
            f"{name}.class": build_class_file(
                name, methods, BASE_BUILDER if name == BUILDER else "java/lang/Object"
            )
            for name, methods in classes.items()
        }
    )


def format_stack(index):
    return (
        "java.lang.IllegalStateException: no buffer\n\tat org.nd4j.linalg.factory.Nd4j.create(Nd4j.java:500)\n"
        f"\tat org.nd4j.linalg.factory.Nd4j.rand(Nd4j.java:{101 + index})\n\tat Main.main(Main.java:3)\n"
    )


@pytest.fixture
def settings_path(server, tmp_path, monkeypatch):
    for index, version in enumerate(VERSIONS):
        server.files[f"/org/nd4j/nd4j-api/{version}/nd4j-api-{version}.jar"] = build_jar(index)
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / ".m2/settings.xml"
    path.parent.mkdir()
    mirror = f"<mirror><id>local</id><mirrorOf>*</mirrorOf><url>{server.url}</url></mirror>"
    path.write_text(f"<settings><mirrors>{mirror}</mirrors></settings>")
    return path


@pytest.fixture
def list_releases(settings_path, rank_report):
    def list_versions_and_builds(text, code=CODE, **fields):
        releases = rank_report(text, "Repro.java", code, framework="dl4j", **fields)
        return [(release.version, release.build) for release in releases]

    return list_versions_and_builds


@pytest.mark.parametrize("index", [0, 5, 11])
def test_line_that_calls_the_next_frame_selects_its_release(list_releases, index):
    assert list_releases(format_stack(index))[0] == (VERSIONS[index], None)


@pytest.mark.parametrize(
    ("code", "index"),
    [
        pytest.param("INDArray array = load();\narray.legacySum();", 3, id="method of a variable"),
        pytest.param("Nd4j.rand(3).mean(0, 1);", 6, id="overload of a result"),
        pytest.param("new Graph.Builder().name(1).causal();", 8, id="builder after an inherited method"),
        pytest.param("Nd4j.misspelled(3);", 12, id="method of no release"),
    ],
)
def test_api_selects_the_newest_release_that_has_it(list_releases, code, index):
    assert list_releases("It crashes.", code)[0][0] == VERSIONS[index]


def test_javacpp_version_selects_its_release(list_releases):
    assert list_releases("It crashes with javacpp-1.5.jar.")[0][0] == "1.0.0-beta4"


def test_offline_settings_rank_by_date(server, settings_path, list_releases):
    settings_path.write_text(
        settings_path.read_text().replace("<mirrors>", "<offline>true</offline><mirrors>")
    )
    assert list_releases(f"ada commented on Jan 10, 2020\n{format_stack(0)}")[0][0] == "1.0.0-beta6"
    assert not server.paths


def test_onednn_error_selects_builds_with_onednn(list_releases):
    assert list_releases(ONEDNN_ERROR)[:2] == [("1.0.0-M2.1", "onednn"), ("1.0.0-beta6", None)]
    assert list_releases(ONEDNN_ERROR, version="1.0.0-M2") == [("1.0.0-M2", "onednn"), ("1.0.0-M2", None)]


def test_stated_version_gets_no_other_build_without_evidence(list_releases):
    assert list_releases("SIGSEGV in libnd4jcpu.so", version="1.0.0-M2") == [("1.0.0-M2", None)]


def test_stated_build_excludes_releases_without_it(list_releases):
    assert {version for version, _ in list_releases("It crashes.", build="onednn")} == set(VERSIONS[-4:])


@given(st.data())
def test_malformed_class_file_raises_only_value_error(data):
    contents = bytearray(build_class_file(FACTORY, {"rand()V": {1: "check", 2: "create"}}))
    for index in data.draw(st.lists(st.integers(0, len(contents) - 1), max_size=4)):
        contents[index] = data.draw(st.integers(0, 255))
    with suppress(ValueError):
        ClassFile(bytes(contents[: data.draw(st.integers(0, 2 * len(contents)))])).read_lines("rand")


@pytest.mark.sweep
def test_real_stack_selects_its_release_from_maven_central(rank_report):
    text = (REPRO_CASES / "004-word2vec-threads/report.txt").read_text()
    assert rank_report(text, "Repro.java", CODE, framework="dl4j")[0].version == "1.0.0-beta"
