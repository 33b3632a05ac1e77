"""The AWS clients share one TLS context, which must verify servers as botocore's own would."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from botocore import httpsession
from botocore.awsrequest import AWSHTTPSConnection
from botocore.exceptions import SSLError

from tests.providers.fakes.http import HttpFake
from tests.providers.fakes.network import AUTHORITY, server_context
from tidings import aws

QUEUE_URL = "https://sqs.us-east-1.amazonaws.com/123456789012/shop-work"


class Queue(HttpFake):
    def read(self, request):
        return request.body


@pytest.fixture
def queue(monkeypatch, tmp_path):
    fake = Queue()
    AUTHORITY.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "roots.pem"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{fake.port}")
    yield fake
    fake.stop()
    aws.session.cache_clear()


def call_with_a_new_client():
    aws.session.cache_clear()
    aws.sender.__wrapped__("sqs").get_queue_attributes(QueueUrl="work")


def test_the_roots_are_read_once_for_all_connections(queue, tmp_path):
    queue.tls = server_context(host="127.0.0.1")
    call_with_a_new_client()
    (tmp_path / "roots.pem").unlink()

    call_with_a_new_client()

    assert len(queue.accepted) == 2


@pytest.mark.parametrize("certificate", [{"host": "another.example"}, {"host": "127.0.0.1", "authority": trustme.CA()}])
def test_a_wrong_certificate_is_refused(queue, certificate):
    queue.tls = server_context(**certificate)

    with pytest.raises(SSLError):
        call_with_a_new_client()

    assert not queue.accepted


def test_a_client_works_when_botocore_has_moved_its_private_parts(queue, monkeypatch):
    def moved():
        raise AttributeError

    queue.tls = server_context(host="127.0.0.1")
    aws.session.cache_clear()
    with monkeypatch.context() as patch:
        patch.delattr(httpsession, "get_cert_path")
        aws.start_reading_trusted_roots()
        aws._share_trusted_roots(object())
        patch.setattr(aws, "_tls", moved)
        client = aws.sender.__wrapped__("sqs")

    client.get_queue_attributes(QueueUrl=QUEUE_URL, AttributeNames=["All"])

    assert len(queue.accepted) == 1


def test_renewing_connections_disturbs_no_request_in_flight(queue, monkeypatch):
    queue.tls = server_context(host="127.0.0.1")
    monkeypatch.setattr(aws, "CONNECTION_SECONDS", 0.005)
    aws.session.cache_clear()
    client = aws.sender.__wrapped__("sqs")

    with ThreadPoolExecutor(20) as threads:
        list(threads.map(lambda _: client.get_queue_attributes(QueueUrl=QUEUE_URL, AttributeNames=["All"]), range(100)))

    assert len(queue.accepted) == 100


def test_a_connection_is_reused_until_it_is_renewed(queue, monkeypatch):
    queue.tls, opened = server_context(host="127.0.0.1"), []
    connect = AWSHTTPSConnection.connect
    monkeypatch.setattr(AWSHTTPSConnection, "connect", lambda self: opened.append(connect(self)))
    aws.session.cache_clear()
    client = aws.sender.__wrapped__("sqs")

    for seconds, connections in ((3600, 1), (3600, 1), (-1, 2), (3600, 2)):
        monkeypatch.setattr(aws, "CONNECTION_SECONDS", seconds)
        client.get_queue_attributes(QueueUrl=QUEUE_URL, AttributeNames=["All"])
        assert len(opened) == connections
