"""Read an RTF file, after rewriting what anydoc would lose."""

import dataclasses
import re

from solq.documents.prose import notation, symbol_fonts
from solq.documents.prose.office import read_office

# The file is handled as Latin-1, in which each byte is one character.
_CHARACTER = r"\\'[0-9a-fA-F]{2}|\\u-?\d+ ?|\\[\\{}~_]|[^\\{}]"
_TOKEN = re.compile(
    rf"(?P<text>(?:{_CHARACTER})++)|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{{1,10}})? ?|\\?.",
    re.DOTALL,
)
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(\d{1,5})\s+\\\\f\s+"([^"]+)"')
_SCRIPTS = {"super": notation.SUPERSCRIPT, "sub": notation.SUBSCRIPT, "nosupersub": ""}
_SCRIPTS |= {"up": notation.SUPERSCRIPT, "dn": notation.SUBSCRIPT}
# The text in these groups is data, such as a font's name or a picture's bytes.
_DATA = re.compile(
    "fonttbl|stylesheet|info|pict|objdata|fldinst|listtable|listtext|pntext|sp|mmath"
)
_MARGIN = re.compile("(header|footer)[lrf]?")


@dataclasses.dataclass
class _Group:
    start: int = 0  # in the output
    destination: str = ""
    data: str = ""  # the destination of the enclosing group of data
    font: int = -1
    script: str = ""
    hidden: bool = False
    deleted: bool = False
    fallback: int = 1  # how many characters follow a `\u` for older programs


def read_rtf(data: bytes) -> str:
    rewritten = _Rewriter().rewrite(data.decode("latin-1"))
    return read_office(rewritten.encode("latin-1"), "rtf")


class _Rewriter:
    def __init__(self) -> None:
        self._groups = [_Group()]
        self._output: list[str] = []
        self._fonts: dict[int, str] = {}
        self._margins: dict[str, str] = {}  # the kind of each different header and footer

    def rewrite(self, source: str) -> str:
        at = 0
        while token := _TOKEN.match(source, at):
            at = token.end()
            if token["text"]:
                self._output.append(self._text(token[0]))
            elif token["word"] == "bin":
                at += max(int(token["number"] or 0), 0)
            elif token["word"]:
                self._output.append(token[0])
                self._apply(token["word"], int(token["number"] or 1))
            elif token[0] == "{":
                start = len(self._output)
                self._groups.append(dataclasses.replace(self._groups[-1], start=start))
                self._groups[-1].destination = ""
                self._output.append("{")
            elif token[0] == "}" and len(self._groups) > 1:
                self._close()
            else:
                self._output.append(token[0])
        return "".join(self._output)

    def _apply(self, word: str, number: int) -> None:
        group = self._groups[-1]
        if word in ("plain", "footnote"):
            group.font, group.script, group.hidden, group.deleted = -1, "", False, False
        elif word in _SCRIPTS:
            group.script = _SCRIPTS[word] if number else ""
        elif word == "f":
            group.font = number
        elif word == "uc":
            group.fallback = number
        elif word == "v":
            group.hidden = bool(number)
        elif word == "deleted":
            group.deleted = bool(number)
        elif word in ("panose", "falt", "fname"):  # not part of a font's name
            group.data = word
        elif _DATA.fullmatch(word):
            group.destination = group.data = word
        elif word in ("field", "shptxt") or _MARGIN.fullmatch(word):
            group.destination, group.data = word, ""
            if _MARGIN.fullmatch(word):
                self._output[-1] = r"\pard "

    def _text(self, text: str) -> str:
        group = self._groups[-1]
        if group.data == "fonttbl":
            self._fonts[group.font] = self._fonts.get(group.font, "") + text
        if group.data or not text.strip("\r\n"):
            return text
        if group.hidden or group.deleted:
            return "{}"  # It keeps the control words around it apart.
        if symbol_fonts.is_symbol_font(font := self._fonts.get(group.font, "").partition(";")[0]):
            text = _escaped(symbol_fonts.shown(font, _characters(text, group.fallback)))
        if group.script:
            return _escaped(group.script[0]) + text + _escaped(group.script[1])
        return text

    def _close(self) -> None:
        group = self._groups.pop()
        if len(self._groups) == 1:
            footers = (text for text, kind in self._margins.items() if kind == "footer")
            self._output += [r"\par ", *footers]
        self._output.append("}")
        if margin := _MARGIN.fullmatch(group.destination):
            text = "".join(self._output[group.start : -1]) + r"\par}"
            is_first_header = margin[1] == "header" and text not in self._margins
            self._margins.setdefault(text, margin[1])
            self._output[group.start :] = [text if is_first_header else "{}"]
        elif group.destination == "field":
            pieces = (_TOKEN.match(piece) for piece in self._output[group.start :])
            said = "".join(piece[0] for piece in pieces if piece and piece["text"])
            if field := _SYMBOL_FIELD.match(said):
                symbol = symbol_fonts.symbol(field[2], int(field[1]))
                self._output[group.start :] = [_escaped(symbol)]


def _characters(text: str, fallback: int) -> str:
    characters, skip = [], 0
    for piece in re.findall(_CHARACTER, re.sub("[\r\n]", "", text)):
        if skip > 0:
            skip -= 1
        elif piece.startswith("\\u"):
            characters.append(chr(int(piece[2:]) % 0x10000))
            skip = fallback
        else:
            characters.append(chr(int(piece[2:], 16)) if piece.startswith("\\'") else piece[-1])
    return "".join(characters)


def _escaped(text: str) -> str:
    units = text.encode("utf-16-be", "surrogatepass")
    codes = (int.from_bytes(units[at : at + 2], signed=True) for at in range(0, len(units), 2))
    return r"{\uc0" + "".join(rf"\u{code} " for code in codes) + "}"
