from hypothesis import given
from hypothesis import strategies as st

from crashlab_api.web.presentation.chart import build_memory_chart
from tests.api.web.samples import TRIAL


def test_half_of_memory_limit_is_plotted_at_half_height():
    chart = build_memory_chart([TRIAL])
    ((_, limit_y),), (start, middle, end) = chart.memory_limits, chart.series[0].points
    assert (start, middle[0], end[0]) == ((0, 100), 50, 100)
    assert round((100 - end[1]) / (100 - limit_y), 2) == 0.5


def test_downsampling_preserves_spike():
    samples = [(step / 10, TRIAL.memory_limit if step == 7777 else 1) for step in range(20_000)]
    chart = build_memory_chart([TRIAL.model_copy(update={"memory": samples})])
    assert len(chart.series[0].points) <= 300
    assert min(y for _, y in chart.series[0].points) == chart.memory_limits[0][1]


@given(st.lists(st.tuples(st.floats(0, 30_000), st.integers(0, 2**41))), st.none() | st.integers(1, 2**40))
def test_coordinates_stay_within_viewbox(samples, memory_limit):
    chart = build_memory_chart([TRIAL.model_copy(update={"memory": samples, "memory_limit": memory_limit})])
    assert (chart is None) == (not samples)
    if chart:
        positions = [position for _, position in chart.memory_limits + chart.size_ticks + chart.time_ticks]
        assert all(
            0 <= position <= 100
            for position in [*positions, *(value for point in chart.series[0].points for value in point)]
        )
        assert len(chart.size_ticks) + len(chart.time_ticks) <= 11
