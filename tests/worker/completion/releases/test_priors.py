import pytest

from crashlab.domain.facts import ReportFacts
from crashlab.frameworks.registry import get_spec
from crashlab_worker.completion.releases.priors import compute_priors
from crashlab_worker.runtimes.release_catalog import CatalogRelease

VERSIONS = ("1.10.1", "1.13.2", "1.15.5", "2.4.0", "2.12.1", "2.15.1", "2.18.0")


@pytest.mark.parametrize(
    ("text", "expected_version"),
    [
        ("It crashes.", "2.18.0"),
        (
            "InvalidArgumentError (see above for traceback): bad shape\n [[Node: a = Mul[T=DT_FLOAT]]]",
            "1.10.1",
        ),
        ("InvalidArgumentError (see above for traceback): bad shape\n [[{{node a}}]]", "1.13.2"),
        ('File "/env/site-packages/keras/src/engine/training.py", line 5', "2.15.1"),
        ("Keras version: 2.4.3", "2.4.0"),
    ],
)
def test_wording_selects_the_newest_release_that_has_it(text, expected_version):
    releases = [CatalogRelease(version, version) for version in VERSIONS]
    priors = compute_priors(get_spec("tensorflow"), releases, ReportFacts(text=text), None)
    assert max(zip(VERSIONS, priors, strict=True), key=lambda pair: pair[1].score)[0] == expected_version
