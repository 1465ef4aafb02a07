"""Compares page latency with 100,000 stored runs against 1,000.

python -m benchmarks.page_latency

Requests call the ASGI application directly, so that network time does not lower the ratio.
A search for common words that never co-occur scans all crashes with the first word, so its time grows linearly.
"""

import asyncio
import itertools
import json
import statistics
import string
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx
from sqlalchemy import Connection

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.domain.result import Environment, Result, TrialSummary
from crashlab.domain.signature import Signature
from crashlab.frameworks.dl4j.releases import VERSIONS
from crashlab.primitives.units import GiB, MiB
from crashlab.settings.schema import Settings
from crashlab.signatures import FINGERPRINT_VERSION, classify_crash
from crashlab.store import tokens
from crashlab.store.access import Caller
from crashlab.store.crashes import crash_records, search_index
from crashlab.store.schema import tables
from crashlab_api.app.factory import create_app

RUN_COUNTS = (1_000, 100_000)
MAX_LATENCY_RATIO = 2
ROUND_COUNT = 15
RUNS_PER_CRASH = 10
# Each submitter owns an equal share of the runs, so their history grows with the store.
SUBMITTERS = ("ada", "bo", "cy")
OP_FAILED = "java.lang.RuntimeException: Op [{op}] execution failed\nCaused by: java.lang.RuntimeException: "
ERRORS = (
    OP_FAILED + "std::bad_alloc",
    OP_FAILED + "could not execute a primitive",
    "java.lang.IllegalStateException: The rank of the input to {op} is wrong",
)
OPS = ["op_" + "".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=3)]
CASE = json.dumps({"framework": "dl4j", "op": "relu", "inputs": [{"shape": [2, 3]}]}).encode()
TRIAL = TrialSummary(
    outcome="crashed",
    seconds=2,
    peak_memory=200 * MiB,
    memory_limit=4 * GiB,
    memory=[(step / 5, step * 20 * MiB) for step in range(10)],
)


def build_signature(crash_index: int) -> Signature:
    error = ERRORS[crash_index % len(ERRORS)].format(op=OPS[crash_index])
    stack = (
        f"\tat org.nd4j.linalg.api.ops.impl.Family{crash_index % 40}.exec(Family.java:1)\n"
        "\tat Repro.main(Repro.java:9)"
    )
    signature = classify_crash(Evidence(f'Exception in thread "main" {error}\n{stack}\n', ExitStatus(code=1)))
    assert signature
    return signature


def get_crash_index(run_index: int, crash_count: int) -> int:
    """Return the crash of `run_index`: 0 for every fifth run, and the others in round-robin order."""
    return 0 if run_index % 5 == 0 else 1 + (run_index - run_index // 5 - 1) % (crash_count - 1)


def insert_runs(connection: Connection, signatures: list[Signature]) -> None:
    """Bulk-insert the rows that the store would write for RUNS_PER_CRASH runs per signature."""
    run_count, now = len(signatures) * RUNS_PER_CRASH, time.time()
    documents = [signature.model_dump(mode="json") for signature in signatures]
    environment = Environment(framework="dl4j", version=VERSIONS[-1], os="linux")
    result = Result(
        verdict="crashed", summary="It crashed.", environment=environment, trials=[TRIAL]
    ).model_dump(mode="json")
    for start in range(0, run_count, 5000):
        rows: dict[Any, list[dict[str, Any]]] = defaultdict(list)
        for run_index in range(start, min(run_count, start + 5000)):
            crash_index, timestamp, run_id = (
                get_crash_index(run_index, len(signatures)),
                now - run_count + run_index,
                f"run{run_index}",
            )
            shared_columns = {
                "owner": SUBMITTERS[run_index % 3],
                "public": run_index % 7 == 0,
                "framework": "dl4j",
                "version": VERSIONS[run_index % 13],
            }
            result_columns = {
                "state": "done",
                "verdict": "crashed",
                "result": {**result, "signature": documents[crash_index]},
            }
            times = dict.fromkeys(("queue_order", "created_at", "started_at", "finished_at"), timestamp)
            rows[tables.runs].append(
                {
                    "id": run_id,
                    "device": "cpu",
                    "memory": 0,
                    "stored_bytes": 100,
                    **shared_columns,
                    **result_columns,
                    **times,
                }
            )
            crash_columns = dict.fromkeys(("crash", "fingerprint"), signatures[crash_index].fingerprint)
            occurrence_columns = {
                "source_id": run_id,
                "run_id": run_id,
                "role": "run",
                "seen_at": timestamp,
                "signature": documents[crash_index],
            }
            rows[tables.occurrences].append(
                {
                    **shared_columns,
                    **crash_columns,
                    **occurrence_columns,
                    "fingerprint_version": FINGERPRINT_VERSION,
                }
            )
            rows[tables.events].append({"run_id": run_id, "at": timestamp, "message": "Trial 1"})
            for category, name in (("case", "case.json"), ("artifacts", "trial-1.log")):
                rows[tables.chunks].append(
                    {"run_id": run_id, "category": category, "name": name, "position": 0, "data": CASE}
                )
        for table, batch in rows.items():
            connection.execute(table.insert(), batch)
    for index, signature in enumerate(signatures):
        crash_records.get_or_create_crash(connection, signature, "dl4j", now)
        search_index.add_search_keys(
            connection, signature.fingerprint, signature, "dl4j", VERSIONS[index % 13]
        )
        crash_records.update_totals(connection, signature.fingerprint)


def list_pages(signatures: list[Signature]) -> dict[str, tuple[str, str]]:
    """Return label -> (caller name, path). Ada owns run15 (the most frequent crash) and run21 (a rare one)."""
    top_fingerprint = signatures[0].fingerprint
    return {
        "inbox": ("max", "/crashes"),
        "inbox, filtered": ("max", "/crashes?kind=host_oom&framework=dl4j"),
        "inbox, filters with no match": ("max", "/crashes?kind=abort&framework=dl4j"),
        "search, a rare word": ("max", f"/crashes?search={OPS[31]}"),
        "search, a common word": ("max", "/crashes?search=dl4j"),
        "search, two common words": ("max", "/crashes?search=dl4j+exec"),
        "search, an unknown word": ("max", "/crashes?search=unheard"),
        "search, common words with no match": ("max", "/crashes?search=alloc+rank"),
        "run, of a rare crash": ("max", "/runs/run21"),
        "run, of the most frequent crash": ("max", "/runs/run15"),
        "crash, the most frequent": ("max", f"/crashes/{top_fingerprint}"),
        "runs": ("max", "/runs"),
        "runs, filtered": ("max", "/runs?verdict=timed_out&owner=ada"),
        "submitter's inbox": ("ada", "/crashes"),
        "submitter's search, a rare word": ("ada", f"/crashes?search={OPS[31]}"),
        "submitter's run, of the most frequent crash": ("ada", "/runs/run15"),
    }


async def create_clients(stack: AsyncExitStack, signatures: list[Signature]) -> dict[str, httpx.AsyncClient]:
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    # No page uses Redis, so none is started.
    app = create_app(
        Settings(database_url=f"sqlite:///{directory}/db", redis_url=f"unix://{directory}/redis")
    )
    database = app.state.service.database
    stack.callback(database.close)
    with database.begin_transaction() as connection:
        insert_runs(connection, signatures)
    clients = {}
    for caller in (Caller("max", "maintainer"), Caller("ada")):
        client = httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://site", headers={"Origin": "http://site"}
        )
        clients[caller.name] = await stack.enter_async_context(client)
        await client.post("/sign-in", data={"token": tokens.create_token(database, caller)})
    return clients


async def measure_milliseconds(client: httpx.AsyncClient, path: str) -> float:
    start_time = time.perf_counter()
    response = await client.get(path)
    assert response.status_code == 200, (path, response.status_code)
    return 1000 * (time.perf_counter() - start_time)


async def main() -> None:
    signatures = [build_signature(crash_index) for crash_index in range(max(RUN_COUNTS) // RUNS_PER_CRASH)]
    assert len({signature.fingerprint for signature in signatures}) == len(signatures)
    async with AsyncExitStack() as stack:
        sites = [await create_clients(stack, signatures[: size // RUNS_PER_CRASH]) for size in RUN_COUNTS]
        print(f"{'median ms, with stored runs:':<42}{RUN_COUNTS[0]:>9,}{RUN_COUNTS[1]:>9,}{'ratio':>8}")
        for name, (caller_name, path) in list_pages(signatures).items():
            rounds = [
                [await measure_milliseconds(site[caller_name], path) for site in sites]
                for _ in range(1 + ROUND_COUNT)
            ]
            small_store_ms, large_store_ms = map(statistics.median, zip(*rounds[1:], strict=True))
            ratio = large_store_ms / small_store_ms
            marker = "  MISS" if ratio > MAX_LATENCY_RATIO else ""
            print(f"{name:<42}{small_store_ms:>9.1f}{large_store_ms:>9.1f}{ratio:>8.2f}{marker}")


if __name__ == "__main__":
    asyncio.run(main())
