import pytest
from jinja2 import UndefinedError

from crashlab_api.web.rendering import TEMPLATES


@pytest.mark.parametrize("source", ["{{ missing }}", "{{ run.missing }}", "{% if run.missing %}{% endif %}"])
def test_undefined_name_raises(source):
    with pytest.raises(UndefinedError, match="missing"):
        TEMPLATES.from_string(source).render(run=object())
