"""Read a PowerPoint file, after rewriting what anydoc would lose."""

import re
from typing import Any

from solq.documents.prose import notation, symbol_fonts
from solq.documents.prose.office import read_office
from solq.documents.prose.package import Package, attribute

_PARTS_WITH_TEXT = re.compile(r"ppt/(slides|notesSlides|diagrams)/[^/]+\.xml")


def read_pptx(package: Package) -> str:
    footers: set[str] = set()
    for name in filter(_PARTS_WITH_TEXT.fullmatch, package.names):
        part = package.xml(name)
        for run in part.iter("{*}r"):
            if (piece := run.find("{*}t")) is not None:
                piece.text = _shown(run, piece.text or "")
        # anydoc skips a placeholder for a footer, so each different one is made a plain shape.
        for shape in part.findall(".//{*}sp"):
            placeholder = shape.find(".//{*}ph[@type='ftr']")
            if placeholder is not None and (text := "".join(shape.itertext())) not in footers:
                footers.add(text)
                placeholder.getparent().remove(placeholder)
    return read_office(package.saved(), "pptx")


def _shown(run: Any, text: str) -> str:
    text = symbol_fonts.shown(attribute(run.find("{*}rPr/{*}latin"), "typeface"), text)
    text = symbol_fonts.private_codes_shown(attribute(run.find("{*}rPr/{*}sym"), "typeface"), text)
    shift = float(attribute(run.find("{*}rPr"), "baseline").rstrip("%") or 0)
    span = notation.SUPERSCRIPT if shift > 0 else notation.SUBSCRIPT
    return notation.marked(span if shift else "", text)
