"""Email is right for any name, subject or domain, by each provider."""

from dataclasses import replace
from email import message_from_bytes, policy
from email.header import decode_header, make_header
from email.utils import parseaddr

import pytest
import trustme
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.providers.fakes import Fault
from tests.providers.fakes.network import server_context
from tests.providers.rig import REFERENCE, message_for, provider_for, send
from tidings.channels.text import one_line
from tidings.providers import provider_class
from tidings.rules.reports import AccountQuotas
from tidings.rules.vocabulary import Category, Outcome

UNSUBSCRIBE = f"<https://tidings.acme.example/u/{'a_B-9' * 80}?x=1>"
AWKWARD = [
    "O'Neil & Co",
    'Acme, Inc. "The best" \\ <boss@other.example>',
    "Zoë 日本語 🎉 " * 20 + "end",
    "=?utf-8?q?hi=0D=0ABcc:_eve@other.example?=",
    "x" * 1200,
    "Hi\r\nBcc: eve@other.example",
]


def decoded(header):
    return str(make_header(decode_header(header.replace("\r\n", ""))))


def as_received(fake):
    """The last email's headers, as a mail client would show them."""
    mail = fake.accepted[-1]
    if fake.kind == "sendgrid":
        name, sender, subject = mail["from"].get("name", ""), mail["from"]["email"], mail["subject"]
        to, headers = [person["email"] for person in mail["personalizations"][0]["to"]], mail.get("headers", {})
    elif fake.kind == "ses":
        simple, to = mail["Content"]["Simple"], mail["Destination"]["ToAddresses"]
        (name, sender), subject = parseaddr(mail["FromEmailAddress"]), simple["Subject"]["Data"]
        headers = {header["Name"]: header["Value"] for header in simple.get("Headers", [])}
    elif fake.kind == "postmark":
        (name, sender), subject, to = parseaddr(mail["From"]), mail["Subject"], [mail["To"]]
        headers = {header["Name"]: header["Value"] for header in mail.get("Headers", [])}
    elif fake.kind == "resend":
        (name, sender), subject = parseaddr(mail["from"]), mail["subject"]
        to, headers = mail["to"], mail.get("headers", {})
    else:
        mime, to = (mail.content, mail.rcpt_tos) if fake.kind == "smtp" else (mail["mime"], mail["to"].split(","))
        headers = dict(message_from_bytes(mime).items())
        (name, sender), subject = parseaddr(headers["From"].replace("\r\n", "")), headers["Subject"]
    return {"name": decoded(name), "from": sender, "to": to, "subject": decoded(subject), "headers": headers}


@pytest.fixture(params=["ses", "smtp", "sendgrid", "postmark", "resend", "mailgun"])
def fake(request, start):
    return start(request.param)


def test_names_and_subjects_stay_text(fake):
    for text in AWKWARD:
        assert send(fake, {"subject": text, "from": f"{text} <shop@acme.example>"}).outcome is Outcome.OK
        mail, expected = as_received(fake), text.replace("\r\n", " ")
        assert (mail["name"], mail["from"], mail["subject"]) == (expected, "shop@acme.example", expected)
        assert mail["to"] == ["ana@example.com"] and "Bcc" not in mail["headers"]


def test_domains_follow_idna_2008(fake):
    send(fake, {"from": "shop@bücher.example"}, "anna@faß.example")
    mail = as_received(fake)
    assert (mail["from"], mail["to"]) == ("shop@xn--bcher-kva.example", ["anna@xn--fa-hia.example"])


def test_headers_are_one_line_neither_folded_nor_encoded(fake):
    send(fake, {"headers": {"List-Unsubscribe": UNSUBSCRIBE, "X-Note": "a\r\nBcc: eve@other.example"}})
    headers = as_received(fake)["headers"]
    assert (headers["List-Unsubscribe"], headers["X-Note"]) == (UNSUBSCRIBE, "a Bcc: eve@other.example")


def test_a_header_may_fill_a_line_but_no_more(fake):
    outcomes = [send(fake, {"headers": {"X-Long": "x" * size}}).outcome for size in (990, 991)]
    assert outcomes == [Outcome.OK, Outcome.PERMANENT]


def test_what_cannot_be_carried_is_refused_without_blaming_the_address(fake):
    results = [
        send(fake, address="zoë@example.com"),
        send(fake, address="ana@example.com\r\nRCPT TO: eve@other.example"),
        send(fake, {"reply_to": "nobody"}),
        send(fake, {"headers": {"Bcc: eve@other.example\r\nX": "1"}}),
    ]
    assert {(result.outcome, result.block) for result in results} == {(Outcome.PERMANENT, None)}
    assert not fake.requests


def test_ses_is_told_where_receipts_and_replies_go(start):
    ses = start("ses")
    ses.options["reply_to"] = "help@acme.example"
    assert send(ses).message_id == "aws-1"
    [mail] = ses.accepted
    assert mail["EmailTags"] == [{"Name": "tidings_reference", "Value": REFERENCE}]
    assert (mail["ConfigurationSetName"], mail["ReplyToAddresses"]) == ("acme-events", ["help@acme.example"])


def test_ses_expects_a_receipt_only_if_it_asked_for_one(start):
    ses = start("ses")
    provider = provider_for(ses)
    assert provider.send(message_for(ses)).expects_receipt
    provider.environment = replace(provider.environment, configuration_set=None)
    assert not provider.send(message_for(ses)).expects_receipt


@pytest.mark.parametrize(
    ("rate", "daily", "expected"),
    [(14.0, 50000.0, (14, 50000)), (1.9, -1.0, (1, None)), (0.5, 200.0, (1, 200)), (0.0, 0.0, (None, None))],
)
def test_ses_reads_its_quotas_from_the_account(start, rate, daily, expected):
    ses = start("ses")
    ses.quota |= {"MaxSendRate": rate, "Max24HourSend": daily}
    assert provider_for(ses).knows_quotas
    assert provider_for(ses).account_quotas() == AccountQuotas(*expected)


def test_only_security_mail_bypasses_sendgrids_opt_outs_and_none_its_bounces(start):
    sendgrid = start("sendgrid")
    for category in Category:
        send(sendgrid, category=category)
    bypasses = {category: mail.get("mail_settings") for category, mail in zip(Category, sendgrid.accepted, strict=True)}
    on = {"enable": True}
    assert bypasses.pop(Category.SECURITY) == {"bypass_spam_management": on, "bypass_unsubscribe_management": on}
    assert not any(bypasses.values())


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(subject=st.text(), lines=st.lists(st.sampled_from([".", "..", "", "From x ", "=20", "é" * 900]), min_size=1))
def test_smtp_carries_any_subject_and_body(start, subject, lines):
    with start("smtp", security="none") as smtp:
        text = "\n".join(lines) + "\n"
        send(smtp, {"subject": subject, "text": text, "html": text})
    mail = message_from_bytes(smtp.accepted[0].content, policy=policy.default)
    assert (mail["Subject"], mail["MIME-Version"]) == (one_line(subject), "1.0")
    parts = [(part.get_content_type(), part.get_content().replace("\r\n", "\n")) for part in mail.iter_parts()]
    assert parts == [("text/plain", text), ("text/html", text)]


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_smtp_keeps_its_message_id_on_a_retry(start, security):
    smtp = start("smtp", security=security)
    ids = {send(smtp).message_id, send(smtp).message_id, as_received(smtp)["headers"]["Message-ID"]}
    assert ids == {f"<{REFERENCE}@acme.example>"}


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("certificate", [{"host": "other.example"}, {"authority": trustme.CA()}])
def test_smtp_verifies_the_server(start, security, certificate):
    result = send(start("smtp", security=security, tls=server_context(**certificate)))
    assert (result.outcome, result.error) == (Outcome.MISCONFIGURED, "the server's certificate is not trusted")


def test_smtp_never_falls_back_to_plain_text(start):
    smtp = start("smtp", security="none")
    del smtp.options["security"]
    assert send(smtp).outcome is Outcome.MISCONFIGURED
    assert not smtp.requests


def test_smtp_refuses_to_send_a_password_in_the_clear():
    options = {"from": "a@acme.example", "host": "mail.acme.example", "username": "a", "password": {"secret": "smtp"}}
    with pytest.raises(ValueError, match="a password needs"):
        provider_class("smtp").Options.model_validate(options | {"security": "none"})


@pytest.mark.parametrize(("port", "security"), [(465, "tls"), (587, "starttls"), (25, "starttls"), (None, "starttls")])
def test_smtp_is_encrypted_by_default_in_the_way_that_its_port_expects(port, security):
    options = {"from": "a@acme.example", "host": "mail.acme.example", "port": port}
    assert provider_class("smtp").Options.model_validate(options).security == security


def test_a_refused_smtp_login_is_misconfigured_even_with_a_session_open(start):
    smtp = start("smtp")
    send(smtp)
    smtp.secrets["smtp"] = "wrong"
    result = send(smtp)
    assert (result.outcome, result.error, result.block) == (Outcome.MISCONFIGURED, "SMTP 535 at AUTH", None)


@pytest.mark.parametrize("goodbye", [Fault.DROP, "421 4.7.0 Too many messages"])
def test_a_pooled_smtp_session_that_ends_on_use_is_replaced(start, goodbye):
    smtp = start("smtp")
    send(smtp)
    smtp.refusals["MAIL"] = goodbye
    assert send(smtp).outcome is Outcome.OK
    assert (smtp.requests, len(smtp.connections)) == (2, 2)


def test_smtp_reaches_any_mailbox_where_the_server_has_smtputf8(start):
    smtp = start("smtp", utf8=True)
    assert send(smtp, address="zoë@example.com").outcome is Outcome.OK
    assert smtp.accepted[0].rcpt_tos == ["zoë@example.com"]
