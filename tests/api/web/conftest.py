import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from crashlab.store import tokens
from crashlab.store.access import Caller

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
# Only prevents hangs. It is long because a first run may install its toolchain.
TIMEOUT_MS = 300_000


@pytest.fixture
def create_session_client(api):
    """Factory that signs a user in, and returns a client that sends the same Origin and cookies as a browser."""

    def sign_in(name, role="submitter", **limits):
        token = tokens.create_token(api.service.database, Caller(name, role, **limits))
        client = httpx.Client(
            base_url=api.url, headers={"Origin": api.url}, trust_env=False, verify=False, timeout=120
        )
        assert client.post("/sign-in", data={"token": token}).status_code == 303
        return client

    return sign_in


@pytest.fixture
def maintainer(create_session_client):
    return create_session_client("max", "maintainer")


@pytest.fixture(scope="module")
def chromium():
    # Module scope, because Playwright occupies this thread's event loop while it is open.
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_browser_page(api, chromium):
    """Factory for a page signed in as a maintainer.

    A script error, CSP violation or external request fails the test.
    """
    token = tokens.create_token(api.service.database, Caller("max", "maintainer"))
    contexts, browser_errors = [], []

    def open_page(path="/", **options):
        contexts.append(chromium.new_context(base_url=api.url, **options))
        contexts[-1].set_default_timeout(TIMEOUT_MS)
        page = contexts[-1].new_page()
        page.on("pageerror", browser_errors.append)
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and browser_errors.append(message.text),
        )
        page.on(
            "request", lambda request: request.url.startswith(api.url) or browser_errors.append(request.url)
        )
        page.goto(path)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.wait_for_url(api.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert browser_errors == []
