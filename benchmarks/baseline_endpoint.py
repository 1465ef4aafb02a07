"""Baseline server for run_acceptance.py: a FastAPI endpoint that only commits one row.

Arguments: the file descriptor of a listening socket, and a database URL.
"""

import json
import socket
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from sqlalchemy import Column, Integer, MetaData, Table, Text

from crashlab.store.database import Database

table = Table("baseline", MetaData(), Column("id", Integer, primary_key=True), Column("body", Text))
insert = table.insert()
# Uses crashlab's connection settings, so that commits have the same durability.
database = Database(sys.argv[2])
app = FastAPI()


@app.post("/v1/runs", status_code=202)
def accept_run(body: dict[str, Any]) -> dict[str, int]:
    with database.begin_transaction() as connection:
        (row_id,) = connection.execute(insert, {"body": json.dumps(body)}).inserted_primary_key or (0,)
    return {"id": row_id}


table.create(database.engine)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([socket.socket(fileno=int(sys.argv[1]))])
