from contextlib import closing

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crashlab.store import tokens
from crashlab.store.access import SYSTEM, Caller
from crashlab.store.runs import run_records
from crashlab_api.web import sessions
from crashlab_api.web.pages import crashes, new_run, sign_in
from crashlab_api.web.pages import runs as run_pages
from crashlab_api.web.routing import sanitize_redirect_url
from tests.api.web.samples import store_finished_run
from tests.fixtures.runs import build_op_failure, queue_run
from tests.fixtures.service import ADMIN_TOKEN

FINGERPRINT = build_op_failure("conv1d").result.signature.fingerprint


@pytest.fixture
def anonymous_client(api):
    with closing(
        httpx.Client(base_url=api.url, headers={"Origin": api.url}, trust_env=False, verify=False)
    ) as client:
        yield client


def test_sign_in_redirects_to_requested_page(anonymous_client):
    assert (
        anonymous_client.get("/crashes?search=conv").headers["location"]
        == "/sign-in?next=%2Fcrashes%3Fsearch%3Dconv"
    )
    rejected_response = anonymous_client.post("/sign-in", data={"token": "mistyped"})
    assert (
        rejected_response.status_code,
        "mistyped" in rejected_response.text,
        anonymous_client.cookies,
    ) == (401, False, {})
    accepted_response = anonymous_client.post(
        "/sign-in", data={"token": f" {ADMIN_TOKEN}\n", "next": "/crashes?search=conv"}
    )
    assert accepted_response.headers["location"] == "/crashes?search=conv"
    cookie = accepted_response.headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (True, True, False)
    assert anonymous_client.get("/crashes").status_code == 200
    tls_proxy_headers = {"Origin": "https://crashlab.example", "Sec-Fetch-Site": "same-origin"}
    foreign_redirect = anonymous_client.post(
        "/sign-in", data={"token": ADMIN_TOKEN, "next": "//other.example"}, headers=tls_proxy_headers
    )
    assert (foreign_redirect.headers["location"], "Secure" in foreign_redirect.headers["set-cookie"]) == (
        "/",
        True,
    )


@given(st.text("/\\\t\n :@.a", max_size=6))
def test_sanitized_redirect_stays_on_site(url):
    normalized_url = sanitize_redirect_url(url, "/").replace("\\", "/").replace("\t", "").replace("\n", "")
    assert httpx.URL("http://site/sign-in").join(normalized_url).host == "site"
    assert not normalized_url.startswith("//")


def test_session_ends_on_revocation_expiry_or_sign_out(api, create_session_client):
    ada, bo, cy = create_session_client("ada"), create_session_client("bo"), create_session_client("cy")
    tokens.revoke_token(api.service.database, "ada")
    tokens.create_token(api.service.database, Caller("ada"))
    assert ada.get("/").headers["location"] == "/sign-in"
    cookie = {"Cookie": f"{sessions.COOKIE_NAME}={bo.cookies[sessions.COOKIE_NAME]}"}
    assert bo.get("/", headers=cookie).status_code == 200
    bo.post("/sign-out")
    assert bo.get("/", headers=cookie).status_code == 303
    with api.service.database.begin_transaction() as connection:
        connection.execute(sessions.sessions.update().values(expires_at=1))
    assert cy.get("/").status_code == 303


def test_session_cookie_does_not_authenticate_rest_api(create_session_client):
    ada = create_session_client("ada")
    bearer_headers = {"Authorization": f"Bearer {ada.cookies[sessions.COOKIE_NAME]}"}
    assert [ada.get("/v1/runs", headers=headers).status_code for headers in ({}, bearer_headers)] == [
        401,
        401,
    ]


def test_forms_reject_cross_origin_and_anonymous_posts(api, create_session_client, anonymous_client):
    maintainer, run = create_session_client("max", "maintainer"), queue_run(api.service.database)
    del maintainer.headers["Origin"]
    routes = [route for module in (sign_in, new_run, run_pages, crashes) for route in module.router.routes]
    form_urls = [
        route.path.format(run_id=run.id, fingerprint=FINGERPRINT)
        for route in routes
        if "POST" in route.methods
    ]
    assert len(form_urls) >= 10
    for url in form_urls:
        for headers in (
            {},
            {"Origin": "null"},
            {"Origin": "http://other.example"},
            {"Origin": api.url, "Sec-Fetch-Site": "same-site"},
        ):
            assert maintainer.post(url, headers=headers).status_code == 403
        assert anonymous_client.post(url).status_code == (303 if url == "/sign-out" else 401)
    assert [stored_run.state for stored_run in run_records.list_runs(api.service.database, SYSTEM).items] == [
        "queued"
    ]


def test_only_own_runs_and_crashes_are_visible_to_submitter(api, create_session_client):
    run = store_finished_run(api, title="Ada's private model", files={"notes.txt": b"notes"})
    ada, bo = create_session_client("ada"), create_session_client("bo")
    suffixes = ("", "/events", "/result.json", "/artifacts/output.log", "/files/notes.txt")
    for url in (*(f"/runs/{run}{suffix}" for suffix in suffixes), f"/crashes/{FINGERPRINT}"):
        assert (ada.get(url).status_code, bo.get(url).status_code) == (200, 404)
    for action in ("cancel", "again", "edit"):
        assert bo.post(f"/runs/{run}/{action}").status_code == 404
    for url in ("/runs", "/runs?owner=ada", "/crashes", "/crashes?search=conv1d"):
        assert (
            "conv1d" in ada.get(url).text.partition("<table")[2],
            "<table" in bo.get(url).text,
        ) == (True, False)
    own_run_id = store_finished_run(api, caller=Caller("bo"))
    for url in (f"/runs/{own_run_id}", f"/crashes/{FINGERPRINT}", "/"):
        assert "private model" not in bo.get(url).text
        assert run not in bo.get(url).text


def test_crash_updates_require_maintainer(api, create_session_client):
    store_finished_run(api)
    ada = create_session_client("ada")
    for url in (
        "/crashes",
        *(f"/crashes/{FINGERPRINT}/{action}" for action in ("state", "merge", "unmerge")),
    ):
        assert ada.post(url, data={"state": "fixed"}).status_code == 403
    assert ada.get("/threads").status_code == 403
    assert "Mark fixed" not in ada.get("/crashes").text + ada.get(f"/crashes/{FINGERPRINT}").text
