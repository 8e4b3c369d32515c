"""Read an EPUB: its chapters are web pages, in the order of its spine."""

import re

from solq.documents.document import UnreadableError
from solq.documents.encoding import decode
from solq.documents.prose.html import read_html
from solq.documents.prose.package import Package

# In XHTML any element may close itself, but HTML would leave such a script or title open.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe)\b[^<>]*/>")


def read_epub(package: Package) -> str:
    index = package.xml("META-INF/container.xml").find(".//{*}rootfile").get("full-path")
    items = {item.get("id"): item for item in package.xml(index).iter("{*}item")}
    names = {key: package.linked(index, item.get("href", "")) for key, item in items.items()}
    chapters = [names[entry.get("idref")] for entry in package.xml(index).iter("{*}itemref")]
    if _encrypted_parts(package) & {*chapters}:
        raise UnreadableError("encrypted_file", "The book is locked with DRM. Use a copy without.")
    return "\n\n".join(_chapter(package, name) for name in dict.fromkeys(chapters))


def _chapter(package: Package, name: str) -> str:
    def style_sheet(link: re.Match[str]) -> str:
        sheet = package.linked(name, link[1])
        return f"<style>{decode(package.read(sheet))}</style>" if sheet in package.names else ""

    markup = _SELF_CLOSED.sub("", decode(package.read(name)))
    return read_html(
        re.sub(r"""<link\b[^<>]*href=["']([^"']+\.css)["'][^<>]*>""", style_sheet, markup)
    )


def _encrypted_parts(package: Package) -> set[str]:
    listing = "META-INF/encryption.xml"
    found = package.xml(listing).iter("{*}CipherReference") if listing in package.names else ()
    return {package.linked("", reference.get("URI", "")) for reference in found}
