"""Tests that Celery and redis-py connect to the same database and apply the same TLS verification."""

import socket
import subprocess
from contextlib import closing

import kombu.pools
import pytest
import redis

from crashlab.primitives.errors import InvalidInputError
from crashlab.service.broker import Broker
from tests.fixtures.servers import RedisServer


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class TlsRedis(RedisServer):
    """Also listens on loopback, with and without TLS. Its self-signed certificate names only 127.0.0.1."""

    def prepare(self):
        super().prepare()
        self.port, self.tls_port = find_free_port(), find_free_port()
        self.certificate, key = self.directory / "certificate.pem", self.directory / "key.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        subprocess.run(
            [
                *request.split(),
                "-addext",
                "subjectAltName=IP:127.0.0.1",
                "-keyout",
                key,
                "-out",
                self.certificate,
            ],
            check=True,
            capture_output=True,
        )
        self.command += ["--bind", "127.0.0.1", "--port", str(self.port), "--tls-port", str(self.tls_port)]
        self.command += [
            "--tls-cert-file",
            self.certificate,
            "--tls-key-file",
            key,
            "--tls-auth-clients",
            "no",
        ]
        self.command += ["--user", "worker", "on", ">p@ss/word", "~*", "&*", "+@all"]


@pytest.fixture(scope="module")
def server():
    with TlsRedis() as redis_server:
        yield redis_server


def probe_clients(server, url, database=0):
    """Return (whether redis-py connects to `url`, the number of Celery messages that arrive in `database`)."""
    # kombu shares connections between apps by address, whatever their TLS options.
    kombu.pools.reset()
    with redis.Redis.from_url(server.url, db=database) as observer, closing(Broker(url)) as broker:
        observer.flushall()
        broker.offer_run("run", "cpu")
        return broker.is_reachable(), observer.llen("cpu")


@pytest.mark.parametrize(
    ("address", "is_accepted"),
    [
        ("127.0.0.1:{port}", False),
        ("127.0.0.1:{port}?ssl_ca_certs={certificate}", True),
        ("127.0.0.1:{port}?ssl_cert_reqs=required&ssl_ca_certs={certificate}", True),
        ("localhost:{port}?ssl_ca_certs={certificate}", False),
        ("localhost:{port}?ssl_ca_certs={certificate}&ssl_check_hostname=false", True),
        ("127.0.0.1:{port}?ssl_cert_reqs=none", True),
    ],
)
def test_rediss_verifies_certificate_and_host_name(server, address, is_accepted):
    url = "rediss://" + address.format(port=server.tls_port, certificate=server.certificate)
    assert probe_clients(server, url) == (is_accepted, int(is_accepted))


@pytest.mark.parametrize(("host", "is_accepted"), [("127.0.0.1", True), ("localhost", False)])
def test_rediss_url_without_options_uses_system_trust_store(server, monkeypatch, host, is_accepted):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    assert probe_clients(server, f"rediss://{host}:{server.tls_port}") == (is_accepted, int(is_accepted))


@pytest.mark.parametrize(
    "url",
    [
        "redis://127.0.0.1:{port}/1",
        "redis://127.0.0.1:{port}?db=1&socket_timeout=5",
        "redis://worker:p%40ss%2Fword@127.0.0.1:{port}/1",
        "unix://{socket}?db=1",
        "unix://worker:p%40ss%2Fword@{socket}?db=1",
    ],
)
def test_celery_uses_database_from_url(server, url):
    url = url.format(port=server.port, socket=server.directory / "redis.sock")
    assert probe_clients(server, url, database=1) == (True, 1)


@pytest.mark.parametrize(
    "url", ["redis://127.0.0.1?db=one", "redis://127.0.0.1:port", "redis://127.0.0.1?bd=1", "unix://"]
)
def test_invalid_url_is_rejected_at_startup(url):
    with pytest.raises(InvalidInputError, match="redis_url"):
        Broker(url)
