"""Formats values for display: ages, durations, summaries, stack frames and YAML."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any

import yaml

from crashlab.domain.result import Result
from crashlab.rendering.findings import split_summary
from crashlab.signatures.parsers.frames import shorten_frame

# Largest unit first.
_AGE_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
_MAX_RELATIVE_AGE_SECONDS = 30 * 86400
_MAX_HEADLINE_CHARACTERS = 140
_MAX_YAML_CHARACTERS = 50_000


def format_age(timestamp: datetime) -> str:
    seconds = (datetime.now(UTC) - timestamp).total_seconds()
    if seconds > _MAX_RELATIVE_AGE_SECONDS:
        return f"{timestamp.day} {timestamp:%b %Y}"
    return next(
        (f"{seconds // size:.0f} {unit} ago" for unit, size in _AGE_UNITS if seconds >= size), "just now"
    )


def format_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{round(seconds, 2 if seconds < 10 else 1):g} s"
    minutes, remaining_seconds = divmod(math.ceil(seconds), 60)
    if minutes >= 120:
        return f"{minutes / 60:,.1f} h".replace(".0 ", " ")
    return f"{minutes} min {remaining_seconds} s" if remaining_seconds else f"{minutes} min"


def split_headline(result: Result) -> tuple[str, str]:
    """Split the summary into a headline and the rest.

    The headline is the verdict, or its first sentence if long.
    """
    verdict, findings_text = split_summary(result.summary, result.findings)
    end = re.search(r"\. (?=[A-Z])", verdict) if len(verdict) > _MAX_HEADLINE_CHARACTERS else None
    first, rest = (verdict[: end.start() + 1], verdict[end.end() :]) if end else (verdict, "")
    return first, f"{rest} {findings_text}".strip()


def split_frame(frame: str) -> tuple[str, str]:
    """Split `frame` into its package or directory prefix and the remaining name."""
    name = frame.rpartition("/")[2] if ".py:" in frame else shorten_frame(frame)
    return (frame.removesuffix(name), name) if frame.endswith(name) else ("", frame)


class _YamlDumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes preserve Unicode line breaks. Also, crashlab parses `1e3` as a number and YAML 1.1
        # does not.
        is_quoted = re.search(r"[\x85\u2028\u2029]|\A[-+.\d][^\n]*\Z", data)
        style = '"' if is_quoted else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_dict(self, data: Any) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", data, flow_style=bool(self.default_flow_style))

    def ignore_aliases(self, data: Any) -> bool:
        return True


_YamlDumper.add_representer(str, _YamlDumper.represent_str)
_YamlDumper.add_representer(dict, _YamlDumper.represent_dict)
_YamlDumper.add_multi_representer(float, _YamlDumper.represent_float)


def format_yaml(document: Any, single_line: bool = False) -> str:
    # JSON is valid YAML, and is many times faster to write and parse.
    if len(json_text := json.dumps(document)) > _MAX_YAML_CHARACTERS:
        return json_text
    style = True if single_line else None
    return yaml.dump(
        document, Dumper=_YamlDumper, sort_keys=False, allow_unicode=True, default_flow_style=style, width=100
    )
