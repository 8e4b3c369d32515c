"""Turn bytes into the same clean text, however they were saved."""

import codecs
import contextlib
import re
import unicodedata

import charset_normalizer

from solq.documents.document import UnreadableError
from solq.json_text import replace_surrogates

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (b"\x84\x31\x95\x33", "gb18030"),
)
EAST_ASIAN = ["gb18030", "big5", "cp932", "cp949", "euc_jp"]
SAMPLE = 100_000

CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
INVISIBLE = re.compile("[\ufeff\ufffe\uffff\u00ad\u200b]")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,20}m")
LINE_END = re.compile("\r\r?\n|[\r\x0b\x0c\x85\u2028\u2029]")
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
NON_ASCII_RUN = re.compile("[^\x00-\x7f]+")
RARE_IN_UTF16 = re.compile("[^\t\n\r -~\u2000-\u206f\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]")


def decode(data: bytes, declared: str | None = None) -> str:
    """`declared` is the encoding that the file names, which counts once UTF-8 is ruled out."""
    text = _decode(data, declared).removeprefix("\ufeff")
    sample = COLOUR_CODE.sub("", text[:SAMPLE].rstrip("\0"))
    if len(CONTROL.findall(sample)) > max(2, len(sample) // 20):
        raise UnreadableError("unsupported_format", "The file holds binary data, not text.")
    return text


def clean(text: str) -> str:
    text = LINE_END.sub("\n", COLOUR_CODE.sub("", replace_surrogates(text)))
    text = INVISIBLE.sub("", CONTROL.sub("", text)).replace("\u00a0", " ")
    lines = (line.rstrip() for line in unicodedata.normalize("NFC", text).split("\n"))
    return re.sub("\n{3,}", "\n\n", "\n".join(lines)).strip()


def marked_encoding(start: bytes) -> str | None:
    """The encoding, other than UTF-8, that a byte order mark names."""
    return next((encoding for mark, encoding in BYTE_ORDER_MARKS if start.startswith(mark)), None)


def decode_name(name: bytes) -> str:
    """A file's name, which older systems store in their local encoding."""
    try:
        return unicodedata.normalize("NFC", _decode(name, None))
    except UnreadableError:
        return name.decode(errors="backslashreplace")


def _decode(data: bytes, declared: str | None) -> str:
    if encoding := marked_encoding(data) or _unmarked_utf16(data[:SAMPLE]):
        return data.decode(encoding, errors="replace")
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode()
    if declared:
        with contextlib.suppress(LookupError, UnicodeDecodeError):
            return data.decode(declared)
    return _decode_legacy(data)


def _unmarked_utf16(sample: bytes) -> str | None:
    """Its spaces and line ends have a zero byte, always on the same side."""
    sample = sample.rstrip(b"\0")
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    encoding = "utf-16-be" if even > odd else "utf-16-le"
    if abs(even - odd) > max(2, len(sample) // 20):
        return encoding
    if even + odd == 0 or "\ufffd" not in sample.decode(errors="replace")[:-1]:
        return None
    # Chinese has few spaces, so go by whether it reads as Chinese.
    for encoding in ("utf-16-le", "utf-16-be"):
        text = sample.decode(encoding, errors="replace")
        if re.search("[。，\n]", text) and len(RARE_IN_UTF16.findall(text)) <= len(text) // 50:
            return encoding
    return None


def _decode_legacy(data: bytes) -> str:
    """Detectors misjudge short texts, so the likely encodings are tested by their shape first."""
    escaped = data.decode(errors="surrogateescape")
    stray = len(UNDECODED_BYTE.findall(escaped))
    valid = sum(map(len, NON_ASCII_RUN.findall(escaped))) - stray
    if valid > 4 * stray or data.startswith(codecs.BOM_UTF8):
        # UTF-8 with a few bytes pasted in from elsewhere.
        return UNDECODED_BYTE.sub(lambda byte: _western(bytes([ord(byte[0]) & 0xFF])), escaped)

    with contextlib.suppress(UnicodeDecodeError):
        text = data.decode("gb18030")
        if not _is_misread_western(text):
            return text if _is_common_chinese(text) else _detect(data, EAST_ASIAN) or text
    high = len(data) - len(data.translate(None, bytes(range(0x80, 0x100))))
    if sum(map(len, re.findall(rb"[\x80-\xff]{4,}", data))) < high / 4:
        return _western(data)
    damaged = data.decode("gb18030", errors="replace")
    if damaged.count("\ufffd") <= 1 + high // 500 and _is_common_chinese(damaged):
        return damaged
    if detected := _detect(data, None):
        return detected
    raise UnreadableError(
        "unknown_encoding", "The file is not text in any known encoding. Save it as UTF-8."
    )


def _western(data: bytes) -> str:
    return data.decode("cp1252", errors="replace")


def _is_misread_western(text: str) -> bool:
    """Read as GB18030, an accented letter and its neighbour make one ideograph inside a word."""
    runs = list(NON_ASCII_RUN.finditer(text))[:SAMPLE]
    misread = sum(
        len(run[0])
        for run in runs
        if len(run[0]) <= 2
        and unicodedata.category(run[0][0]) in ("Lo", "Co")
        and (
            run[0][-1].encode("gb18030")[-1] < 0x80
            or (len(run[0]) == 1 and text[run.start() - 1 : run.start()].islower())
        )
    )
    return misread > sum(len(run[0]) for run in runs) / 3


def _is_common_chinese(text: str) -> bool:
    """Nearly all of simplified Chinese is in GB2312's first level, rows 0xB0 to 0xD7."""
    rows = [
        letter.encode("gb2312", errors="replace")[0]
        for letter in text[:SAMPLE]
        if unicodedata.category(letter) in ("Lo", "Co")
    ]
    if len(rows) >= 30 and max(rows) <= 0xC8:  # Korean, whose syllables end at that row
        return False
    return len(rows) < 8 or sum(0xB0 <= row <= 0xD7 for row in rows) >= 0.8 * len(rows)


def _detect(data: bytes, among: list[str] | None) -> str | None:
    match = charset_normalizer.from_bytes(data, cp_isolation=among).best()
    return str(match) if match else None
