"""Turn bytes into the same clean text, however they were saved."""

import re
import unicodedata

import chardet

from solq.documents.document import UnreadableError
from solq.json_text import replace_surrogates

# Bytes can tell these beyond doubt, so naming another encoding for a folder spoils no such file.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
# Hardly any file has these. Two would misread plain ASCII, and one Windows' curly apostrophe.
_ONLY_WHEN_NAMED = ("hz", "utf-7", "mac-latin2")
# Text that goes by these names holds Windows' quotes, dashes and euro sign, as browsers know.
_SUPERSETS = {"iso88591": "cp1252", "latin1": "cp1252", "iso88599": "cp1254", "tis620": "cp874"}

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
_INVISIBLE = re.compile("[\ufeff\ufffe\uffff\u00ad\u200b]")
_TERMINAL_CODE = r"\x1b\[[0-9;?]{0,20}[A-Za-z]"
_LINE_END = re.compile("\r\r?\n|[\r\x0b\x0c\x85\u2028\u2029]")


def decode(data: bytes, encoding: str | None = None) -> str:
    """`encoding` is that of a file which is not plainly Unicode. Without it, chardet guesses."""
    # A log's colours and a file's padding would make it look binary. UTF-32 needs whole fours.
    padding = (len(data) - len(data.rstrip(b"\0"))) // 4 * 4
    sample = data[: len(data) - padding].removesuffix(b"\x1a")
    sample = re.sub(_TERMINAL_CODE.encode(), lambda code: b" " * len(code[0]), sample)
    encoding = encoding and _SUPERSETS.get(re.sub(r"[\W_]", "", encoding.lower()), encoding)
    found = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        prefer_superset=True,
        compat_names=False,
        include_encodings=(encoding, *_UNICODE) if encoding else None,
        exclude_encodings=None if encoding else _ONLY_WHEN_NAMED,
        no_match_encoding=encoding,
    )["encoding"]
    if found is None:
        raise UnreadableError("unsupported_format", "The file holds binary data, not text.")
    try:
        # chardet's own answer fits every byte, unless the file ends in half a character.
        return data.decode(found, "strict" if encoding else "replace").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UnreadableError(
            "unknown_encoding",
            f"Byte {error.start + 1:,} of the file is not {found} text. Save the file as UTF-8, "
            "or name its encoding with --encoding (encoding in the API).",
        ) from None


def is_encoding(name: str) -> bool:
    """Whether `decode` takes this name."""
    try:
        chardet.detect(b"", include_encodings=(name, *_UNICODE))
    except ValueError:
        return False
    return True


def decode_name(name: bytes) -> str:
    """A file's name, which older systems store in their local encoding."""
    try:
        return unicodedata.normalize("NFC", decode(name))
    except UnreadableError:
        return name.decode(errors="backslashreplace")


def clean(text: str) -> str:
    text = _LINE_END.sub("\n", re.sub(_TERMINAL_CODE, "", replace_surrogates(text)))
    text = _INVISIBLE.sub("", _CONTROL.sub("", text)).replace("\u00a0", " ")
    lines = (line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))
    return re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip()
