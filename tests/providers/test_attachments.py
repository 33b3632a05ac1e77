"""Files arrive byte for byte under any name, and copies go to whom they should, by each email provider."""

from base64 import b64decode
from email import message_from_bytes, policy
from mimetypes import guess_type

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from werkzeug.http import parse_options_header

from tests.providers.fakes.aws import aws_error
from tests.providers.fakes.base import Response
from tests.providers.rig import send
from tests.providers.test_email import decoded
from tidings.providers.base import File
from tidings.rules.vocabulary import Block, Outcome

EVERY_BYTE = bytes(range(256)) * 3 + b"\r\n.\r\n\n.\rFrom me\n--"
PDF = File("invoice.pdf", "application/pdf", EVERY_BYTE)
LOGO = File("logo.png", "image/png", b"\x89PNG\r\n", "logo")
NAMES = [
    "März 1.pdf",
    'a "b"; c\\d%20.txt',
    "請求書🎉" * 60 + ".pdf",
    "x" * 255,
    "a'b*.csv",
    "Smith, Ana.pdf",
    "=?utf-8?q?a?=.txt",
]
COPIES = {"cc": ("cc@example.com", "second@example.com"), "bcc": ("blind@example.com",)}
FILE_FIELDS = {
    "sendgrid": ("attachments", "filename", "type", "content"),
    "postmark": ("Attachments", "Name", "ContentType", "Content"),
    "resend": ("attachments", "filename", "content_type", "content"),
}


@pytest.fixture(params=["ses", "smtp", "sendgrid", "postmark", "resend", "mailgun"])
def fake(request, start):
    return start(request.param)


def mime_of(fake):
    return fake.accepted[-1].content if fake.kind == "smtp" else fake.accepted[-1]["mime"]


def files_received(fake):
    """Returns the last email's files. Werkzeug reads the names in a MIME message, as a second parser."""
    if fake.kind in FILE_FIELDS:
        files, *fields = FILE_FIELDS[fake.kind]
        given = [[file.get(field) for field in fields] for file in fake.accepted[-1][files]]
        return [(decoded(name) if "=?" in name else name, type, b64decode(content)) for name, type, content in given]
    found = []
    for part in message_from_bytes(mime_of(fake)).walk():
        assert not part.defects
        if disposition := part["Content-Disposition"]:
            name = parse_options_header(disposition.replace("\r\n", ""))[1]["filename"]
            assert decoded(part.get_param("name")) == name
            found.append((name, part.get_content_type(), part.get_payload(decode=True)))
    return found


def recipients(fake):
    mail = fake.accepted[-1]
    if fake.kind == "sendgrid":
        return [person["email"] for field in mail["personalizations"][0].values() for person in field]
    if fake.kind == "resend":
        return [each for field in ("to", "cc", "bcc") for each in mail.get(field, [])]
    if fake.kind in ("postmark", "mailgun"):
        return [each for field in ("to", "To", "Cc", "Bcc") if field in mail for each in mail[field].split(",")]
    return mail.rcpt_tos if fake.kind == "smtp" else [each for field in mail["Destination"].values() for each in field]


def test_files_arrive_unchanged_under_awkward_names(fake):
    files = [(name, guess_type(name)[0] or "text/plain", EVERY_BYTE) for name in NAMES]
    assert send(fake, files=tuple(File(*file) for file in files)).outcome is Outcome.OK
    assert files_received(fake) == files


@settings(max_examples=25, deadline=None, suppress_health_check=list(HealthCheck), derandomize=True)
@given(st.text(min_size=1, max_size=255).filter(lambda t: t.isprintable() and t == t.strip()), st.binary(min_size=1))
def test_any_file_arrives_unchanged(fake, name, content):
    name = f"{name[:251]}.pdf" if "." in name else name  # Resend is not told a type that the name contradicts.
    assert send(fake, files=(File(name, "application/pdf", content),)).outcome is Outcome.OK
    assert files_received(fake) == [(name, "application/pdf", content)]


@pytest.mark.parametrize("name", ["ses", "smtp", "mailgun"])
def test_an_image_that_the_html_shows_is_related_to_it(start, name):
    fake, german = start(name), File(NAMES[0], "application/pdf", EVERY_BYTE)
    send(fake, {"html": '<img src="cid:logo">', "reply_to": "help@acme.example"}, files=(german, LOGO), **COPIES)

    mail = message_from_bytes(mime_of(fake), policy=policy.default)
    related, attached = mail.iter_parts()
    words, image = related.iter_parts()
    assert (related.get_content_type(), words.get_content_type()) == ("multipart/related", "multipart/alternative")
    assert (image["Content-ID"], image.get_content_disposition()) == ("<logo>", "inline")
    assert (attached.get_filename(), attached.get_content()) == (NAMES[0], EVERY_BYTE)
    assert mail.get_body(("html",)).get_content().strip() == '<img src="cid:logo">'
    assert (mail["Cc"], mail["Reply-To"]) == ("cc@example.com, second@example.com", "help@acme.example")
    assert b"blind@" not in mime_of(fake)


def test_each_copy_is_a_recipient(fake):
    assert send(fake, files=(LOGO,), **COPIES).outcome is Outcome.OK
    assert recipients(fake) == ["ana@example.com", *COPIES["cc"], *COPIES["bcc"]]


@pytest.mark.parametrize(
    ("name", "refusal", "block"),
    [
        ("smtp", "550 5.1.1 No such user", Block.HARD_BOUNCE),
        ("smtp", "450 4.2.0 Greylisted", None),
        ("smtp", "554 5.7.1 Relay access denied", None),
        ("ses", aws_error(400, "MessageRejected", "Email address is not verified: second@example.com"), None),
        ("sendgrid", Response(400, {"errors": [{"field": "personalizations.0.cc.1.email"}]}), Block.HARD_BOUNCE),
        ("postmark", Response(422, {"ErrorCode": 300, "Message": "Invalid 'Cc' address: 'second@example.com'."}), None),
        ("postmark", Response(422, {"ErrorCode": 406, "Message": "Inactive addresses: second@example.com."}), None),
    ],
)
def test_a_refused_copy_is_left_out_and_the_rest_goes_once(start, name, refusal, block):
    fake = start(name)
    if name == "smtp":
        fake.refusals["second@example.com"] = refusal
    else:
        fake.script.append(refusal)

    result = send(fake, **COPIES)

    assert (result.outcome, result.block, len(fake.accepted)) == (Outcome.OK, None, 1)
    assert [(copy.address, copy.block) for copy in result.refused_copies] == [("second@example.com", block)]
    assert recipients(fake) == ["ana@example.com", "cc@example.com", "blind@example.com"]


def test_a_server_that_announces_too_low_a_limit_is_not_sent_the_message(start):
    fake = start("smtp", size_limit=1500)
    result = send(fake, files=(PDF,))

    assert (result.outcome, fake.requests) == (Outcome.DECLINED, 0)
    assert "the provider takes 1,500" in result.error


@pytest.mark.parametrize("name", ["ses", "sendgrid", "postmark", "resend", "mailgun"])
def test_an_api_is_not_sent_more_than_it_takes(start, monkeypatch, name):
    monkeypatch.setattr(f"tidings.providers.{name}.MOST_BYTES", 1000)
    fake = start(name)

    assert (send(fake, files=(PDF,)).outcome, fake.requests) == (Outcome.DECLINED, 0)


def test_files_that_a_provider_refuses_are_left_to_the_next(fake):
    refusals = {"smtp": "552 5.3.4 Too big", "ses": aws_error(400, "BadRequestException")}
    fake.script.append(refusals.get(fake.kind, Response(413)))

    assert send(fake, files=(PDF,)).outcome is Outcome.DECLINED
