"""The evidence that is stored with an occurrence, from which its signature can be recomputed."""

import json
import zlib
from dataclasses import asdict

from crashlab.domain.evidence import Evidence, ExitStatus
from crashlab.primitives.files import Files, get_file_size, read_text
from crashlab.primitives.units import MiB

_MAX_ATTACHED_BYTES = 16 * MiB


def build_report_evidence(text: str, attachments: Files) -> Evidence:
    """Return the evidence to store for a report: `text`, and the attachments that are small text files."""
    max_bytes = min(MiB, _MAX_ATTACHED_BYTES // max(len(attachments), 1))
    logs = {
        name: read_text(file, name) for name, file in attachments.items() if get_file_size(file) <= max_bytes
    }
    return Evidence(text, crash_files={name: log for name, log in logs.items() if "\0" not in log})


def serialize_evidence(evidence: Evidence | None) -> bytes | None:
    """Return `evidence` as compressed JSON. The keys are its field names, so renaming one needs a migration."""
    return zlib.compress(json.dumps(asdict(evidence)).encode(), 1) if evidence else None


def deserialize_evidence(blob: bytes) -> Evidence:
    fields = json.loads(zlib.decompress(blob))
    return Evidence(**{**fields, "status": fields["status"] and ExitStatus(**fields["status"])})
