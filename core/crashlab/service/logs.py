"""Logs one JSON object per line to stderr. Each key of a record's `extra`, such as `run`, becomes a field."""

import json
import logging
from datetime import UTC, datetime

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_ENCODER = json.JSONEncoder(default=str)


class _JsonFormatter(logging.Formatter):
    def __init__(self, component: str) -> None:
        super().__init__()
        self._component = component

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "part": self._component,
            "message": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_ATTRIBUTES},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _ENCODER.encode(fields)


def configure_json_logging(component: str) -> None:
    """Install the JSON handler. `component` is api, worker or serve. Libraries log at WARNING and above."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(component))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("crashlab", "crashlab_api", "crashlab_worker", "crashlab_cli"):
        logging.getLogger(package).setLevel(logging.INFO)
