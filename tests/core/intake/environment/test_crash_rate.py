import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.intake.environment.crash_rate import read_crash_rate


@pytest.mark.parametrize(
    ("text", "expected_rate"),
    [
        ("It crashes intermittently, about one run in five.", 0.2),
        ("It segfaults in 3 out of 10 runs", 0.3),
        ("This fails 1/20 times.", 0.05),
        ("The process aborts. It is once every 50 runs or so.", 0.02),
        ("It happens in roughly 5% of runs", 0.05),
        ("Crashes every other run", 0.5),
        ("It dies about half the time", 0.5),
        ("It works 9 out of 10 times", 0.1),
        ("Roughly 2 of our 10 CI jobs die with SIGFPE", 0.2),
        ("You may have to run the script 5-20 times before it crashes.", 0.05),
        ("The crash is not deterministic.", 0.1),
        ("Run it several times to get the crash.", 0.1),
        ("I run the model 100 times and it crashes.", None),
        ("Sometimes it crashes with a segfault", 0.1),
        ("The crash does not always happen", 0.1),
        ("Training crashes randomly", 0.1),
        ("It crashes in 10 out of 10 runs, sometimes with another message", None),
        ("It crashes 100% of the time", None),
        ("It crashes every time", None),
        ("It crashes with random inputs at step 3/10", None),
        ("I sometimes use a larger batch.", None),
        ("The crash is in one of 5 layers", None),
    ],
)
def test_rate_is_read_from_prose(text, expected_rate):
    assert read_crash_rate(text) == pytest.approx(expected_rate)


@given(
    st.lists(
        st.sampled_from(
            ["crashes", "works", "0", "1", "7", "100", "one", "in", "out of", "runs", "% of", "every", "half"]
        )
    )
)
def test_rate_is_between_zero_and_one(words):
    rate = read_crash_rate(" ".join(words))
    assert rate is None or 0 < rate < 1
