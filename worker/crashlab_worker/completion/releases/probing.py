"""Chooses the releases whose files are read: a sample of the history, and then the neighbors of the best."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from crashlab_worker.completion.releases.evidence import ReleaseEvidence, score_evidence

_SAMPLE_SIZE = 13
_REFINED_RELEASE_COUNT = 3
_MAX_ROUND_COUNT = 6
_THREAD_COUNT = 13
# Subtracted from an estimated score, so that an unprobed release ranks below a probed one with the same score.
_ESTIMATE_PENALTY = 0.05


def probe_releases(
    series: Sequence[str], priors: Sequence[float], read_evidence: Callable[[int], ReleaseEvidence | None]
) -> dict[int, ReleaseEvidence]:
    """Return the evidence of the releases that were probed, by index.

    `series` and `priors` have an element for each release. `read_evidence` returns None for an unreadable one.
    """
    evidence_by_index: dict[int, ReleaseEvidence] = {}
    probed_indexes: set[int] = set()
    indexes = _sample_history(series, priors)
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        for _ in range(_MAX_ROUND_COUNT):
            probed_indexes.update(indexes)
            results = zip(indexes, pool.map(read_evidence, indexes), strict=True)
            evidence_by_index |= {index: evidence for index, evidence in results if evidence}
            scores = _score_probed_releases(evidence_by_index)
            if len(set(scores.values())) <= 1:
                break
            best_indexes = sorted(scores, key=lambda index: scores[index] + priors[index])[
                -_REFINED_RELEASE_COUNT:
            ]
            best_indexes += _list_plateau_edges(scores)
            indexes = sorted(set(_bisect_gaps(best_indexes, sorted(probed_indexes), len(series))))
    return evidence_by_index


def estimate_scores(evidence_by_index: Mapping[int, ReleaseEvidence], release_count: int) -> list[float]:
    """Return a score for each release. One that was not probed gets the mean of its nearest probed neighbors."""
    scores = _score_probed_releases(evidence_by_index)
    if len(set(scores.values())) <= 1:
        return [0.0] * release_count
    probed_indexes = sorted(scores)

    def estimate_score(index: int) -> float:
        position = bisect_left(probed_indexes, index)
        neighbors = probed_indexes[max(position - 1, 0) : position + 1]
        return sum(scores[neighbor] for neighbor in neighbors) / len(neighbors) - _ESTIMATE_PENALTY

    return [scores[index] if index in scores else estimate_score(index) for index in range(release_count)]


def _score_probed_releases(evidence_by_index: Mapping[int, ReleaseEvidence]) -> dict[int, float]:
    all_evidence = list(evidence_by_index.values())
    return {index: score_evidence(evidence, all_evidence) for index, evidence in evidence_by_index.items()}


def _sample_history(series: Sequence[str], priors: Sequence[float]) -> list[int]:
    """Return the last releases of evenly spaced series, and the release with the best prior."""
    if len(series) <= _SAMPLE_SIZE:
        return list(range(len(series)))
    last_indexes = sorted({name: index for index, name in enumerate(series)}.values())
    step = (len(last_indexes) - 1) / (_SAMPLE_SIZE - 2)
    sample = {last_indexes[round(position * step)] for position in range(_SAMPLE_SIZE - 1)}
    return sorted({*sample, max(range(len(priors)), key=priors.__getitem__)})


def _list_plateau_edges(scores: Mapping[int, float]) -> list[int]:
    """Return the first and the last index with the best score.

    A file may be unchanged for many releases, and then a better match can only lie beyond those.
    """
    best_score = max(scores.values())
    indexes = [index for index, score in scores.items() if score == best_score]
    return [min(indexes), max(indexes)]


def _bisect_gaps(indexes: Sequence[int], probed_indexes: Sequence[int], release_count: int) -> Iterator[int]:
    """Yield the midpoint of each run of unprobed releases next to one of `indexes`."""
    bounds = [-1, *probed_indexes, release_count]
    for index in indexes:
        position = bounds.index(index)
        for neighbor in (bounds[position - 1], bounds[position + 1]):
            if abs(neighbor - index) > 1:
                yield (neighbor + index) // 2
