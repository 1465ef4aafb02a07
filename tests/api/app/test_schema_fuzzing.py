import subprocess
import sys
from pathlib import Path

from tests.fixtures.runs import OP_CASE, build_op_failure, finish_next_run
from tests.fixtures.service import ADMIN_TOKEN, start_api


def test_schemathesis_finds_no_server_error(database_url, redis_server, tmp_path):
    with start_api(database_url=database_url, redis_url=redis_server.url) as api:
        run_id = api.admin.post("/v1/runs", json=OP_CASE).json()["id"]
        finished_run = build_op_failure("conv1d")
        finish_next_run(api.service.database, finished_run)
        fingerprint = finished_run.result.signature.fingerprint
        # Existing ids avoid 404 responses. With no worker, a nonzero `wait` would block for its full duration.
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\nrun_id = "{run_id}"\nfingerprint = "{fingerprint}"\nwait = 0\n'
        )
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--request-timeout", "120"),
            *("--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing"),
            *("--seed", "1", "--max-examples", "15", "--suppress-health-check", "all", "--no-color"),
        ]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
        assert "passed" in process.stdout
