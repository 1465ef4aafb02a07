"""The Jinja environment and the names that templates can use. Output is autoescaped, and undefined names raise."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt

from crashlab.domain.result import UNTRIED_VERDICTS
from crashlab.frameworks.registry import list_specs
from crashlab.primitives.formatting import format_count
from crashlab.primitives.units import format_size
from crashlab.rendering import captions, findings
from crashlab.rendering.frameworks import get_runtime_title
from crashlab.signatures.parsers.frames import select_specific_frames
from crashlab_api.web.assets import ASSET_URLS
from crashlab_api.web.presentation import formatting
from crashlab_api.web.presentation.chart import build_memory_chart
from crashlab_api.web.presentation.comparisons import build_release_grid, find_shared_frames

# Renders only the Markdown syntax that crashlab's comments use. Raw HTML and script links are not passed through.
_COMMENT_RENDERER = MarkdownIt("zero").enable(["backticks", "code", "emphasis", "link", "list"])


def render_page(request: Request, template_name: str, status: int = 200, **context: Any) -> Response:
    """Render a template with `context`, plus `request`, `status` and the signed-in `user` or None."""
    user = getattr(request.state, "user", None)
    html = TEMPLATES.get_template(template_name).render(
        context, request=request, user=user, status=HTTPStatus(status)
    )
    # Text decoded from JSON may contain a lone surrogate.
    return Response(html.encode(errors="replace"), status, media_type="text/html")


def _build_page_url(request: Request, **overrides: str | None) -> str:
    """Return the current URL with `overrides` in its query. Pagination resets unless they include `after`."""
    query = {**request.query_params, "after": None, **overrides}
    query_string = urlencode({name: value for name, value in query.items() if value})
    return f"{request.url.path}?{query_string}".removesuffix("?")


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "format_age": formatting.format_age,
    "format_duration": formatting.format_duration,
    "format_size": format_size,
    "format_yaml": formatting.format_yaml,
    "render_comment": _COMMENT_RENDERER.render,
    "select_specific_frames": select_specific_frames,
    "split_frame": formatting.split_frame,
    "split_headline": formatting.split_headline,
}
# Functions are listed individually, not through their modules, so that mypy detects a rename.
TEMPLATES.globals |= {
    "ASSET_URLS": ASSET_URLS,
    "FRAMEWORK_TITLES": {spec.name: spec.title for spec in list_specs()},
    "STATUS_MATCH_CAPTION": captions.STATUS_MATCH_CAPTION,
    "STOPPED_CAPTION": captions.STOPPED_CAPTION,
    "UNTRIED_VERDICTS": UNTRIED_VERDICTS,
    "build_memory_chart": build_memory_chart,
    "build_page_url": _build_page_url,
    "build_release_grid": build_release_grid,
    "describe_builds": findings.describe_builds,
    "describe_leak": findings.describe_leak,
    "describe_memory_error": findings.describe_memory_error,
    "describe_releases": findings.describe_releases,
    "describe_untried_releases": findings.describe_untried_releases,
    "find_shared_frames": find_shared_frames,
    "format_count": format_count,
    "format_memory_error_type": captions.format_memory_error_type,
    "format_source_location": captions.format_source_location,
    "get_source_caption": captions.get_source_caption,
    "get_runtime_title": get_runtime_title,
}
