import pytest

from crashlab.intake.report_parser import read_report

KERAS_CODE = "```python\nimport keras\nprint(keras.layers.Dense(2)(keras.backend.ones((1, 3))))\n```\n"


@pytest.mark.parametrize(
    ("versions", "expected_packages"),
    [
        ("### Keras Version\n\nKeras 3.4.1", ["keras==3.4.1"]),
        ("TensorFlow 1.12.0, Keras version - 2.2.4", ["keras==2.2.4"]),
        ("TensorFlow 2.12.0, keras==2.12.0", []),
        ("TensorFlow 2.15.0, Keras 3.0.1", []),
        ("TensorFlow 2.16.1, tf-keras 2.16.0", []),
    ],
)
def test_keras_is_pinned_unless_tensorflow_determines_it(versions, expected_packages):
    assert read_report(f"{versions}\n\n{KERAS_CODE}").case.get("packages", []) == expected_packages


def test_message_of_traced_code_is_the_nested_error():
    report = read_report(
        'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    net.fit(x, y)\n'
        "ValueError: in user code:\n\n"
        '    File "/env/site-packages/keras/losses.py", line 20, in call\n        return loss(y, z)\n\n'
        "    ValueError: Shapes (None, 1) and (None, 6) are incompatible\n"
    )
    assert report.signature.message == "ValueError: Shapes (None, 1) and (None, 6) are incompatible"
