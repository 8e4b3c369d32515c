"""Read an e-mail, or a web page that was saved in the same format (MHTML)."""

import email
import email.headerregistry
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any, cast

from solq.documents.document import UnreadableError
from solq.documents.encoding import decode, is_encoding

_HEADERS = ("Subject", "From", "To", "Cc", "Date")
_NO_DOCUMENT = re.compile("^image/|-signature$|pkcs7-mime$")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read_mail(data: bytes, encoding: str | None = None, *, with_headers: bool = True) -> str:
    return _message(_parse(data), encoding, with_headers)


def attachments(data: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and content of each attached file, apart from pictures and signatures."""
    names: set[str] = set()
    for number, part in enumerate(_parse(data).walk()):
        kind = part.get_content_type()
        if _is_file(part) and not _NO_DOCUMENT.search(kind):
            name = part.get_filename() or f"attachment{mimetypes.guess_extension(kind) or ''}"
            name = f"{number}/{name}" if name in names else name
            names.add(name)
            yield name, cast(bytes, part.get_payload(decode=True))


def _parse(data: bytes) -> EmailMessage:
    # The headers are only shown, and the parser of addresses crashes on some malformed ones.
    headers = email.headerregistry.HeaderRegistry()
    for name in _HEADERS:
        headers.map_to_type(name, cast(Any, email.headerregistry.UnstructuredHeader))
    policy = email.policy.default.clone(header_factory=headers)
    # The parser takes a byte order mark or an empty line for the end of the headers.
    return email.message_from_bytes(data.lstrip(b"\xef\xbb\xbf\r\n"), policy=policy)


def _message(message: EmailMessage, encoding: str | None, with_headers: bool) -> str:
    shown = (name for name in _HEADERS if with_headers and message[name])
    headers = "\n".join(f"{name}: {message[name]}" for name in shown)
    return f"{headers}\n\n{_body(message, encoding)}"


def _body(part: EmailMessage, encoding: str | None) -> str:
    kind = part.get_content_type()
    if kind in _ENCRYPTED:
        raise UnreadableError("encrypted_file", "The e-mail is encrypted. Save a decrypted copy.")
    if part.is_multipart():
        inner = cast(list[EmailMessage], part.get_payload())
        if part.get_content_maintype() == "message":
            return "\n\n".join(_message(each, encoding, with_headers=True) for each in inner)
        texts = [_body(each, encoding).strip() for each in inner]
        # One version of a message may be only a note to look at the other.
        is_choice = kind == "multipart/alternative"
        return max(reversed(texts), key=len, default="") if is_choice else "\n\n".join(texts)
    if _is_file(part):
        return ""
    declared = part.get_content_charset("")
    is_usable = is_encoding(declared) and "ascii" not in declared
    text = decode(cast(bytes, part.get_payload(decode=True)), declared if is_usable else encoding)
    if kind != "text/html":
        return text
    from solq.documents.prose.html import read_html

    return read_html(text)


def _is_file(part: EmailMessage) -> bool:
    # A multipart that lacks its boundary is not split, and is read as text.
    kind = part.get_content_type()
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    return not part.is_multipart() and (part.is_attachment() or not is_text)
