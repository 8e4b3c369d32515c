"""What a page's own CSS does to its text. Style sheets in other files are never fetched."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import cssselect2
import tinycss2

Style = dict[str, str]

INHERITED = ("visibility", "font-size", "font-family", "white-space")
_PROPERTIES = re.compile(
    "display|visibility|content-visibility|opacity|position|left|right|top|text-indent|clip.*|"
    "(max-)?(height|width)|overflow.*|font(-size|-family)?|vertical-align|white-space|"
    "list-style.*|text-decoration.*|transition.*|animation.*|transform|margin-left|padding.*"
)
_ZERO = re.compile(r"0*\.?0+([a-z]+|%)?")
_FAR_OFF = re.compile(r"-(\d{4,}|999)(\.\d+)?[a-z]+")


class Styles:
    def __init__(self, page: Any) -> None:
        self._matcher = cssselect2.Matcher()
        for sheet in page.iter("style"):
            if media := sheet.get("media", "all"):
                rules = tinycss2.parse_stylesheet(sheet.text or "", True, True)
                self._add(rules, media)

    def of(self, node: Any) -> Style:
        """`node` is a `cssselect2.ElementWrapper`. The result leaves out what it inherits."""
        declared = [each for *_, block in self._matcher.match(node) for each in block]
        if inline := node.etree_element.get("style"):
            declared += _declarations(inline)
        return {name: value for _, name, value in sorted(declared, key=lambda each: each[0])}

    def _add(self, rules: list[Any], media: str) -> None:
        for rule in rules:
            if rule.type == "at-rule" and rule.content:
                inner = tinycss2.parse_rule_list(rule.content, True, True)
                if rule.lower_at_keyword == "media":
                    self._add(inner, tinycss2.serialize(rule.prelude))
                elif rule.lower_at_keyword in ("layer", "supports"):
                    self._add(inner, media)
            elif rule.type == "qualified-rule":
                self._add_rule(rule, is_certain=media.strip().lower() in ("all", "screen"))

    def _add_rule(self, rule: Any, *, is_certain: bool) -> None:
        declared = list(_declarations(rule.content))
        if not is_certain:
            # A rule for print or for some screens may show text, but never hides it.
            declared = [each for each in declared if each[1] == "display" and each[2] != "none"]
        if declared:
            with contextlib.suppress(cssselect2.SelectorError):
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    if selector.pseudo_element is None:
                        self._matcher.add_selector(selector, declared)


def hides_everything(style: Style) -> bool:
    """Whether the element and all inside it are out of sight."""
    if style.get("display") == "none" or style.get("content-visibility") == "hidden":
        return True
    # An element that fades or slides in is there to be read.
    if any(name.startswith(("transition", "animation")) for name in style):
        return False
    if _is_zero(style, "opacity") and "transform" not in style:
        return True
    offsets = ("left", "right", "top", "text-indent", "margin-left")
    if any(_FAR_OFF.fullmatch(style.get(name, "")) for name in offsets):
        return True
    if re.match(r"rect\(\s*[01](px)?[ ,]+[01](px)?[ ,]+[01]\D", style.get("clip", "")):
        return True
    if re.fullmatch(r"inset\((50|100)%\)|scale\(0\)", style.get("clip-path", "")):
        return True
    is_clipped = any(name.startswith("overflow") and "hidden" in style[name] for name in style)
    is_padded = any(name.startswith("padding") and not _is_zero(style, name) for name in style)
    sizes = ("height", "max-height", "width", "max-width")
    return is_clipped and not is_padded and any(_is_zero(style, name) for name in sizes)


def hides_own_text(style: Style) -> bool:
    """An element inside may undo these two."""
    return style.get("visibility") in ("hidden", "collapse") or _is_zero(style, "font-size")


def _is_zero(style: Style, name: str) -> bool:
    return name in style and bool(_ZERO.fullmatch(style[name]))


def _declarations(source: Any) -> Iterator[tuple[bool, str, str]]:
    for each in tinycss2.parse_blocks_contents(source, True, True):
        if each.type == "declaration" and _PROPERTIES.fullmatch(each.lower_name):
            name = "font-size" if each.lower_name == "font" else each.lower_name
            yield each.important, name, tinycss2.serialize(each.value).strip().lower()
