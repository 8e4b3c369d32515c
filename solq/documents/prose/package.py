"""The zip of XML parts that a DOCX, PPTX, ODT or EPUB file is."""

import io
import posixpath
import urllib.parse
import zipfile
from typing import Any

import lxml.etree

from solq.documents.document import MB, ReadLimits, UnreadableError


class Package:
    def __init__(self, data: bytes, limits: ReadLimits) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._parsed: dict[str, Any] = {}
        self.names = dict.fromkeys(self._zip.namelist()).keys()
        most = 2 * limits.file_bytes
        if sum(member.file_size for member in self._zip.infolist()) > most:
            raise UnreadableError(
                "too_large", f"The file unpacks to over {most // MB:,} MB, the limit."
            )

    def read(self, name: str) -> bytes:
        with self._zip.open(name) as part:
            return part.read(self._zip.getinfo(name).file_size)

    def xml(self, name: str) -> Any:
        """The part's root element. Changes to it are kept by `saved`."""
        if name not in self._parsed:
            parser = lxml.etree.XMLParser(resolve_entities=False, huge_tree=True)
            self._parsed[name] = lxml.etree.fromstring(self.read(name), parser)
        return self._parsed[name]

    def linked(self, source: str, link: str) -> str:
        """The name of the part that a link in the part `source` leads to."""
        joined = posixpath.normpath(posixpath.join("/", posixpath.dirname(source), link))[1:]
        return joined if joined in self.names else urllib.parse.unquote(joined)

    def saved(self) -> bytes:
        """Pictures and sounds are emptied, since they hold no text and much memory."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as copy:
            for name in self.names:
                if name in self._parsed:
                    copy.writestr(name, lxml.etree.tostring(self._parsed[name], encoding="utf-8"))
                else:
                    is_media = "/media/" in name or name.startswith("Pictures/")
                    copy.writestr(name, b"" if is_media else self.read(name))
        return file.getvalue()


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str) -> str:
    """Ignores the namespace, which differs between a format's strict and usual forms."""
    pairs = () if element is None else element.attrib.items()
    return next((str(value) for key, value in pairs if key.rpartition("}")[2] == name), "")
