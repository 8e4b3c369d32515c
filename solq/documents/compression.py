"""Files that are compressed one by one, such as `notes.txt.gz`."""

import bz2
import gzip
import io
import lzma
import re
import sys
from typing import Any

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SUFFIX = re.compile(r"(?i)(\.(gz|gzip|bz2|xz|lzma|zst|zstd))+$")
_TAR_SUFFIX = re.compile(r"(?i)\.(tgz|tbz2?|txz|tzst)$")
_SIGNATURES: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2,
    rb"\xfd7zXZ\0|\]\0\0": lzma,
    rb"\(\xb5/\xfd": zstd,
}


def plain_name(path: str) -> str:
    """The name that the file has once it is decompressed."""
    return _TAR_SUFFIX.sub(".tar", _SUFFIX.sub("", path))


def opened(data: bytes) -> io.BufferedIOBase | None:
    """A stream of the decompressed content, or `None` if `data` is not compressed."""
    found = (module for start, module in _SIGNATURES.items() if re.match(start, data))
    return next((module.open(io.BytesIO(data)) for module in found), None)
