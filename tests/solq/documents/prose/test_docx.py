import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.solq.documents import samples
from tests.solq.documents.samples import CHINESE, archive, outcomes, text_of

USUAL = "http://schemas.openxmlformats.org"
RELATIONS = f"{USUAL}/officeDocument/2006/relationships"
SPACES = nsdecls("w", "r", "m") + ' xmlns:v="urn:schemas-microsoft-com:vml"'


def relations(links):
    listed = "".join(
        f'<Relationship Id="{name}" Type="{RELATIONS}/{kind}" Target="{name}"/>'
        for name, kind in links.items()
    )
    return f'<Relationships xmlns="{USUAL}/package/2006/relationships">{listed}</Relationships>'


def files(body, **parts):
    """A part's keyword is its kind, and its value maps names to contents. `None` is missing."""
    links = {name: kind for kind, named in parts.items() for name in named}
    return {
        "[Content_Types].xml": f'<Types xmlns="{USUAL}/package/2006/content-types"/>',
        "_rels/.rels": relations({"word/document.xml": "officeDocument"}),
        "word/_rels/document.xml.rels": relations(links),
        "word/document.xml": part("document", f"<w:body>{body}</w:body>"),
    } | {f"word/{k}": v for named in parts.values() for k, v in named.items() if v is not None}


def reading(body, **parts):
    return text_of("a.docx", archive(files(body, **parts)))


def part(root, content):
    return f"<w:{root} {SPACES}>{content}</w:{root}>"


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs):
    return f"<w:p>{''.join(each if each[:1] == '<' else run(each) for each in runs)}</w:p>"


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def field(instruction, result=None):
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    shown = mark("separate") + run(result) if result else ""
    return f"{mark('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{shown}{mark('end')}"


def math(name, **arguments):
    inner = "".join(f"<m:{k}><m:r><m:t>{v}</m:t></m:r></m:{k}>" for k, v in arguments.items())
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


def test_docx_gives_paragraphs_tables_and_tracked_insertions():
    document = docx.Document()
    paragraph = document.add_paragraph(CHINESE)._p
    for change in ("<w:ins {}><w:r><w:t>New.</w:t></w:r></w:ins>", "<w:del {}>Old.</w:del>"):
        paragraph.append(parse_xml(change.format(nsdecls("w"))))
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Cost", "12"
    document.add_paragraph("The end.")
    assert text_of("a.docx", samples.saved(document)) == f"{CHINESE}New.\n\nCost | 12\n\nThe end."


UP, DOWN = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
ROW_OF_ONES = f"<m:mr>{2 * '<m:e><m:r><m:t>1</m:t></m:r></m:e>'}</m:mr>"
READINGS = {
    "−5 μg": [symbol("Symbol", "F02D"), "5 ", symbol("Symbol", "006D"), "g"],
    "≥ 3 Ω": [run("\uf0b3", '<w:rFonts w:ascii="Symbol"/>'), " 3 ", symbol("Symbol", "F057")],
    "α ± β": [run("a ± b", '<w:rFonts w:ascii="Symbol"/>')],
    "✓ ☒ \ufffd": [run("ü ý ", '<w:rFonts w:ascii="Wingdings"/>'), symbol("Odd", "F041")],
    "5 μm": ["5 ", field(r'SYMBOL 109 \f "Symbol"'), "m"],
    "10⁻¹² of H₂O": ["10", run("-1", UP), run("2", UP), " of H", run("2", DOWN), "O"],
    "10³": ["10", run("3", '<w:position w:val="8"/>')],
    "Seen.": ["Seen", run(" unseen", "<w:vanish/>"), run(".", '<w:vanish w:val="0"/>')],
    "~~Not~~ due": [run("Not", "<w:strike/>"), " due"],
    "part-time": ["part", "<w:r><w:noBreakHyphen/></w:r>", "time"],
    "See clause 4": ["See ", field("REF a", "clause 4")],
    "a *b* [c] 1. <d>": ["a *b* [c] 1. &lt;d&gt;"],
    "1 3/4 l": ["1", math("f", num="3", den="4"), " l"],
    "(a+b)/2": [math("f", num="a+b", den="2")],
    "³√27": [math("rad", deg="3", e="27")],
    "x^(n+1)": [math("sSup", e="x", sup="n+1")],
    "漢(kan)": [
        f"<w:r><w:ruby><w:rt>{run('kan')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>"
    ],
    "1, 1; 1, 1": [f"<m:oMath><m:m>{2 * ROW_OF_ONES}</m:m></m:oMath>"],
    "x\u0305": [
        '<m:oMath><m:bar><m:barPr><m:pos m:val="top"/></m:barPr><m:e><m:r><m:t>x</m:t>'
        "</m:r></m:e></m:bar></m:oMath>"
    ],
    "Name: Ann": ["Name: ", f"<w:sdt><w:sdtContent>{run('Ann')}</w:sdtContent></w:sdt>"],
    "New": [f"<w:moveFrom>{run('Old')}</w:moveFrom><w:moveTo>{run('New')}</w:moveTo>"],
    "In Rome": ["In ", f"<w:smartTag><w:customXml>{run('Rome')}</w:customXml></w:smartTag>"],
    "Text.\n\nBox.": [
        "Text.",
        "<w:r><w:pict><v:shape><v:textbox><w:txbxContent>"
        f"{paragraph('Box.')}</w:txbxContent></v:textbox></v:shape></w:pict></w:r>",
    ],
}


@pytest.mark.parametrize("expected", READINGS)
def test_a_paragraph_reads_as_it_looks(expected):
    assert reading(paragraph(*READINGS[expected])) == expected


def test_a_style_can_raise_text():
    styles = f'<w:style w:type="character" w:styleId="a"><w:rPr>{UP}</w:rPr></w:style>'
    styles += '<w:style w:type="character" w:styleId="b"><w:basedOn w:val="a"/></w:style>'
    body = paragraph("1998", run("2", '<w:rStyle w:val="b"/>'))
    assert reading(body, styles={"styles.xml": part("styles", styles)}) == "1998²"


def test_empty_and_merged_cells_keep_values_under_their_headings():
    def cell(text, settings=""):
        return f"<w:tc><w:tcPr>{settings}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("Month") + cell("In") + cell("Out"),
        cell("May", '<w:vMerge w:val="restart"/>') + cell("") + cell("4"),
        cell("", "<w:vMerge/>") + cell("5") + cell(""),
        cell("Sum", '<w:gridSpan w:val="2"/>') + cell("9"),
    ]
    table = f"<w:tbl><w:tr>{'</w:tr><w:tr>'.join(rows)}</w:tr></w:tbl>"
    expected = "Month | In | Out\nMay | | 4\nMay | 5 |\nSum | | 9"
    assert reading(table) == expected
    for name in ("w:tr", "w:tc"):  # as in a form that was made of content controls
        table = table.replace(f"<{name}>", f"<w:sdt><w:sdtContent><{name}>")
        table = table.replace(f"</{name}>", f"</{name}></w:sdtContent></w:sdt>")
    assert reading(table) == expected


def test_lists_and_headings_keep_their_numbers():
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for at, (kind, label) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)")]
        )
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'

    def item(level, text, more=""):
        numbered = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
        return paragraph(f"<w:pPr>{numbered}{more}</w:pPr>", text)

    body = item(0, "A") + item(1, "B") + item(2, "C") + paragraph("Aside.") + item(0, "D")
    body += item(0, "E", '<w:outlineLvl w:val="0"/>')
    assert reading(body, numbering={"numbering.xml": part("numbering", numbering)}) == (
        "1. A\n  1.1 B\n    (a) C\n\nAside.\n\n2. D\n\n3. E"
    )


def test_headers_footers_watermarks_and_notes_are_read_once():
    watermark = '<w:r><w:pict><v:shape><v:textpath string="DRAFT"/></v:shape></w:pict></w:r>'
    header = part("hdr", paragraph("Withdrawn", watermark))
    footer = part("ftr", paragraph("Prices exclude tax.") + paragraph("Page ", field("PAGE", "1")))
    note = f'<w:footnote w:id="5">{paragraph("About 10", run("3", UP))}</w:footnote>'
    section = '<w:headerReference r:id="h1.xml"/><w:headerReference r:id="h2.xml"/>'
    section += '<w:footerReference r:id="f.xml"/>'
    body = paragraph("In 1998", f'<w:r><w:rPr>{UP}</w:rPr><w:footnoteReference w:id="5"/></w:r>')
    found = reading(
        f"{body}<w:sectPr>{section}</w:sectPr>",
        header={"h1.xml": header, "h2.xml": header},
        footer={"f.xml": footer},
        footnotes={"footnotes.xml": part("footnotes", note)},
    )
    assert found == "DRAFT\n\nWithdrawn\n\nIn 1998[1]\n\nPrices exclude tax.\n\n[1] About 10³"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<p>It <b>failed</b>.</p>"),
        ("a.mht", "Content-Type: text/html\n\n<p>It failed.</p>"),
        ("a.rtf", r"{\rtf1 It failed.}"),
        ("a.txt", "It failed."),
        ("a.docx", archive(files(paragraph("It failed.")))),
    ],
    ids=lambda value: value[:6],
)
def test_an_included_file_is_read_in_its_place(name, content):
    body = f'{paragraph("One.")}<w:altChunk r:id="{name}"/>{paragraph("Two.")}'
    assert reading(body, aFChunk={name: content}) == "One.\n\nIt failed.\n\nTwo."


def test_files_are_included_only_so_deep():
    data = archive(files(paragraph("Core.")))
    for _ in range(4):
        data = archive(files('<w:altChunk r:id="a.docx"/>', aFChunk={"a.docx": data}))
    assert outcomes("a.docx", data) == [("a.docx", "too_large")]


def test_links_to_missing_parts_do_no_harm():
    missing = {kind: {f"{kind}.xml": None} for kind in ("image", "header", "styles", "footnotes")}
    assert reading(paragraph("Noon."), **missing) == "Noon."


def test_the_strict_form_reads_the_same():
    strict = {
        name: content.replace(
            f"{USUAL}/wordprocessingml/2006", "http://purl.oclc.org/ooxml/wordprocessingml"
        ).replace(RELATIONS, "http://purl.oclc.org/ooxml/officeDocument/relationships")
        for name, content in files(paragraph("10", run("4", UP))).items()
    }
    assert text_of("a.docx", archive(strict)) == "10⁴"
