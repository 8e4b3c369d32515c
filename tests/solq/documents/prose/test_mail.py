from email.message import EmailMessage

import pytest

from solq.documents.document import ReadLimits
from tests.solq.documents.samples import CHINESE, ENGLISH, outcomes, text_of, word


def message(subject, text, **options):
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["X-Mailer"] = subject, "Zoë <z@example.org>", "Any"
    mail.set_content(text, **options)
    return mail


def reading(subject, text):
    return f"Subject: {subject}\nFrom: Zoë <z@example.org>\n\n{text}"


@pytest.mark.parametrize("transfer", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize(("text", "charset"), [(ENGLISH, "cp1252"), (CHINESE, "gb2312")])
def test_headers_and_text_are_decoded(text, charset, transfer):
    mail = message("报告", text, charset=charset, cte=transfer)
    assert text_of("a.eml", bytes(mail)) == reading("报告", text)


def test_of_two_versions_the_fuller_is_read():
    mail = message("Pond", "See HTML.")
    mail.add_alternative("<p>It holds 10<sup>4</sup> litres.</p>", subtype="html")
    assert text_of("a.eml", bytes(mail)) == reading("Pond", "It holds 10⁴ litres.")


def test_a_forwarded_message_is_part_of_it_and_an_attachment_is_a_document():
    mail = message("Fwd", "See below.")
    mail.add_attachment(message("Roof", "It leaks."))
    for name, kind, data in [("a.docx", "application", word("Quote.")), ("b.png", "image", b"x")]:
        mail.add_attachment(data, maintype=kind, subtype="any", filename=name)
    mail.add_attachment("Notes.", filename="notes.txt")
    text = reading("Fwd", "See below.\n\n" + reading("Roof", "It leaks."))
    assert outcomes("m.eml", bytes(mail)) == [
        ("m.eml", text),
        ("m.eml/a.docx", "Quote."),
        ("m.eml/notes.txt", "Notes."),
    ]
    assert outcomes("m.eml", bytes(mail), ReadLimits(file_bytes=99)) == [("m.eml", "too_large")]
    assert outcomes("m.eml", bytes(mail), ReadLimits(zip_members=1)) == [
        ("m.eml", text),
        ("m.eml/attachments", "too_large"),
    ]


def test_an_encrypted_or_bottomless_message_says_so():
    locked = b"Content-Type: application/pkcs7-mime\n\nAAAA"
    assert outcomes("m.eml", locked) == [("m.eml", "encrypted_file")]
    deep = b"Content-Type: message/rfc822\n\n" * 2000
    assert outcomes("m.eml", deep) == [("m.eml", "too_large")]


def test_a_malformed_address_costs_no_text():
    mail = 'From: <@>\nTo: a:;,"\n\nThe ferry leaves at noon.'
    assert text_of("a.eml", mail.encode()) == mail
