from tests.solq.documents.prose.test_docx import RELATIONS, USUAL, relations
from tests.solq.documents.samples import archive, text_of

SPACES = (
    f'xmlns:p="{USUAL}/presentationml/2006/main" xmlns:a="{USUAL}/drawingml/2006/main" '
    f'xmlns:r="{RELATIONS}"'
)


def run(text, settings="<a:rPr/>"):
    return f"<a:r>{settings}<a:t>{text}</a:t></a:r>"


def shape(runs, placeholder=""):
    about = f"<p:nvSpPr><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>"
    return f"<p:sp>{about}<p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"


def slide(*shapes):
    return f"<p:sld {SPACES}><p:cSld><p:spTree>{''.join(shapes)}</p:spTree></p:cSld></p:sld>"


def test_slides_are_read_in_their_order_with_symbols_scripts_and_one_footer():
    footer = shape(run("Draft"), '<p:ph type="ftr"/>')
    power = run("10") + run("4", '<a:rPr baseline="30000"/>')
    micro = run(" \uf06dg", '<a:rPr><a:sym typeface="Symbol"/></a:rPr>')
    slides = {
        "slides/b.xml": slide(shape(power + micro), footer),
        "slides/a.xml": slide(f"<p:grpSp>{shape(run('Grouped.'))}</p:grpSp>", footer),
    }
    order = "".join(f'<p:sldId r:id="{name}"/>' for name in slides)
    files = {
        "_rels/.rels": relations({"ppt/presentation.xml": "officeDocument"}),
        "ppt/_rels/presentation.xml.rels": relations(dict.fromkeys(slides, "slide")),
        "ppt/presentation.xml": f"<p:presentation {SPACES}><p:sldIdLst>{order}</p:sldIdLst>"
        "</p:presentation>",
    } | {f"ppt/{name}": content for name, content in slides.items()}
    assert text_of("a.pptx", archive(files)) == "10⁴ μg\n\nDraft\n\nGrouped."
