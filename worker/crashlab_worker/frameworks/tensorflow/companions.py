"""The distributions whose versions follow TensorFlow's."""

from packaging.version import Version

from crashlab_worker.runtimes.python.framework import Companion


def _get_series(version: Version) -> str:
    return f"{version.major}.{version.minor}"


def _get_keras_series(version: Version) -> str | None:
    """Return the Keras series for TensorFlow `version`. Keras is versioned independently before 2.6 and from
    Keras 3.
    """
    return _get_series(version) if (2, 6) <= version.release[:2] <= (2, 15) else None


COMPANIONS = (
    Companion("keras", _get_keras_series, packages=("keras",)),
    Companion("tensorboard", _get_series),
    Companion("tensorflow-estimator", _get_series),
    Companion("tf-keras", _get_series),
)
