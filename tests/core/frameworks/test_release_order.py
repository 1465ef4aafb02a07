from crashlab.frameworks.release_order import is_newer


def test_releases_are_compared_in_framework_order():
    assert is_newer("pytorch", "2.10.0", than="2.9.1")
    assert is_newer("dl4j", "1.0.0-M1", than="1.0.0-beta7")
    assert not is_newer("dl4j", "1.0.0-M2.1", than="1.0.0-SNAPSHOT")
