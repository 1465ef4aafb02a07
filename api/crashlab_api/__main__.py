"""Entry point of the API process. `crashlab serve` passes the descriptor of a listening socket as `argv[1]`."""

import signal
import socket
import sys
import tempfile

from crashlab.primitives.errors import CouldNotRunError, InvalidInputError
from crashlab.service.logs import configure_json_logging
from crashlab.service.scratch import create_scratch_directory
from crashlab.settings.schema import Settings
from crashlab_api.app.factory import create_app
from crashlab_api.app.server import Server

configure_json_logging("api")
try:
    server = Server(create_app(Settings.load()))
except (CouldNotRunError, InvalidInputError) as error:
    sys.exit(f"crashlab: {error}")
with create_scratch_directory() as scratch:
    tempfile.tempdir = str(scratch)
    # uvicorn re-raises SIGTERM after shutdown, and the default handler would skip the directory's removal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server.run([socket.socket(fileno=int(sys.argv[1]))])
