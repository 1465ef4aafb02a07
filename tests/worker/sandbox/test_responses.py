import pytest

from crashlab_worker.sandbox.backends.interface import SandboxLostError
from crashlab_worker.sandbox.responses import parse_execution

VALID_RESPONSE = {"status": {"code": 0}, "output": "", "seconds": 1, "peak_memory": 4096}


@pytest.mark.parametrize(
    "invalid_fields", [{"peak_memory": 10**400}, {"status": {"signal": "<b>"}}, {"stop_reason": "unknown"}]
)
def test_invalid_response_raises_sandbox_lost_error(invalid_fields):
    assert parse_execution(VALID_RESPONSE).peak_memory == 4096
    with pytest.raises(SandboxLostError, match=r"invalid response: .*(peak_memory|signal|stop_reason)="):
        parse_execution(VALID_RESPONSE | invalid_fields)
