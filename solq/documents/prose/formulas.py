"""Formulas as plain text, from a page's MathML or from the LaTeX that anydoc gives."""

import functools
import re
from typing import Any

from solq.documents.prose import notation
from solq.documents.prose.notation import SUBSCRIPT, SUPERSCRIPT, marked

_SCRIPTS = {
    **dict.fromkeys(("msup", "mover"), (SUPERSCRIPT,)),
    **dict.fromkeys(("msub", "munder"), (SUBSCRIPT,)),
    **dict.fromkeys(("msubsup", "munderover"), (SUBSCRIPT, SUPERSCRIPT)),
}
_UNSEEN = ("annotation", "annotation-xml", "mphantom")
_INVISIBLE_OPERATORS = {0x2061: " ", 0x2062: "", 0x2063: ",", 0x2064: " "}


def from_mathml(element: Any) -> str:
    name = _name(element)
    if name in _UNSEEN:
        return ""
    children = list(element.iterchildren("*"))
    parts = [from_mathml(child) + (child.tail or "").strip() for child in children]
    if name == "mfrac" and len(parts) == 2:
        has_line = not re.fullmatch(r"0[a-z]*", element.get("linethickness", ""))
        return notation.fraction(*parts) if has_line else ", ".join(parts)
    if name == "msqrt":
        return notation.root("".join(parts))
    if name == "mroot" and len(parts) == 2:
        return notation.root(*parts)
    if name in _SCRIPTS and len(parts) == 1 + len(_SCRIPTS[name]):
        base = f"({parts[0]})" if _needs_brackets(children[0], parts[0]) else parts[0]
        return base + "".join(map(marked, _SCRIPTS[name], parts[1:]))
    if name == "mmultiscripts" and parts:
        split = next((at for at, c in enumerate(children) if _name(c) == "mprescripts"), len(parts))
        return _script_pairs(parts[split + 1 :]) + parts[0] + _script_pairs(parts[1:split])
    if name == "mfenced":
        separator = element.get("separators", ",").strip()[:1]
        return f"{element.get('open', '(')}{separator.join(parts)}{element.get('close', ')')}"
    if name in ("mtable", "mtr", "mlabeledtr"):
        return ("; " if name == "mtable" else ", ").join(parts)
    if name == "mspace":
        return " "
    text = element.text or ""
    if name in ("mi", "mo") and len(text) > 1 and text.isalpha():
        return f" {text} "  # a function, such as sin
    own = re.sub(r"\s+", " ", text) if name == "mtext" else text.strip()
    return own.translate(_INVISIBLE_OPERATORS) + "".join(parts)


def from_latex(source: str) -> str:
    parser, speller = _latex_tools()
    source = re.sub(r"\\(begin|end)\{[\w*]+\}", "", source)  # A matrix is written on one line.
    source = re.sub(r"\s*(?<!\\)&\s*", ", ", re.sub(r"\s*\\\\\s*", "; ", source))
    source = re.sub(r"(?<!\\)\^(?=\{)", r"\\raised", source)
    source = re.sub(r"(?<!\\)_(?=\{)", r"\\lowered", source)
    source = re.sub(r"\\((?:arc)?(?:sin|cos|tan)h?|log|ln|exp|min|max)\b", r"\\mathrm{\1}", source)
    return " ".join(speller.latex_to_text(source, latex_context=parser).split())


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _needs_brackets(base: Any, text: str) -> bool:
    is_compound = _name(base) == "mfrac" or (_name(base) == "mrow" and len(base) > 1)
    return is_compound and not text.endswith((")", "]", "}", "|"))


def _script_pairs(parts: list[str]) -> str:
    return "".join(marked((SUBSCRIPT, SUPERSCRIPT)[at % 2], part) for at, part in enumerate(parts))


@functools.cache
def _latex_tools() -> tuple[Any, Any]:
    """By itself, pylatexenc drops an unknown command and spells (a+b)/c as a+b/c."""
    from pylatexenc import (
        latex2text,
        latexwalker,
        macrospec,
    )

    def command(spell: Any) -> Any:
        def convert(node: Any, l2tobj: Any) -> Any:
            given = node.nodeargd.argnlist if node.nodeargd else []
            return spell(*(l2tobj.nodelist_to_text(getattr(a, "nodelist", [a])) for a in given))

        return convert

    commands = {
        "frac": ("{{", notation.fraction),
        "binom": ("{{", lambda top, bottom: f"({top}, {bottom})"),
        "sqrt": ("[{", lambda degree, radicand: notation.root(radicand, degree)),
        "raised": ("{", functools.partial(marked, SUPERSCRIPT)),
        "lowered": ("{", functools.partial(marked, SUBSCRIPT)),
        "mathrm": ("{", lambda text: f" {text} " if len(text) > 1 and text.isalpha() else text),
        "overline": ("{", lambda text: "".join(f"{letter}\u0305" for letter in text)),
        "left": ("", str),
        "right": ("", str),
    }
    parser = latexwalker.get_default_latex_context_db()
    arguments = [macrospec.MacroSpec(name, spec) for name, (spec, _) in commands.items()]
    parser.add_context_category("solq", arguments, prepend=True)
    spelling = latex2text.get_default_latex_context_db()
    macros = [latex2text.MacroTextSpec(name, command(f)) for name, (_, f) in commands.items()]
    spelling.add_context_category("solq", macros, prepend=True)
    spelling.set_unknown_macro_spec(
        latex2text.MacroTextSpec("", lambda node: f" {node.latex_verbatim().strip()[1:]} ")
    )
    return parser, latex2text.LatexNodes2Text(spelling, strict_latex_spaces=True)
