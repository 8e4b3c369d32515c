from tests.solq.documents.samples import archive, outcomes, text_of

SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "text", "style", "table")
)
STYLES = {
    "up": 'style:text-position="super 58%"',
    "down": 'style:text-position="-33% 58%"',
    "level": 'style:text-position="0% 100%"',
    "greek": 'style:font-name="Symbol"',
    "unseen": 'text:display="none"',
}


def span(style, text):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def files(body, margins=""):
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {look}/>'
        "</style:style>"
        for name, look in STYLES.items()
    )
    return {
        "mimetype": "application/vnd.oasis.opendocument.text",
        "content.xml": f"<office:document-content {SPACES}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:text>{body}</office:text></office:body>"
        "</office:document-content>",
        "styles.xml": f"<office:document-styles {SPACES}><office:master-styles><style:master-page>"
        f"{margins}</style:master-page></office:master-styles></office:document-styles>",
    }


def test_a_document_reads_as_it_looks_whatever_its_name():
    note = (
        '<text:note text:id="n"><text:note-body><text:p>Note.</text:p></text:note-body></text:note>'
    )
    body = (
        f"<text:h>Title</text:h><text:p>10{span('up', 4)} {span('greek', 'm')}g of "
        f"H{span('down', 2)}O{span('unseen', ' no')}{span('level', ' in 1998')}{note}</text:p>"
    )
    margins = (
        "<style:header><text:p>Withdrawn</text:p></style:header><style:footer><text:p>Foot</text:p>"
        "<text:p>Page <text:page-number>1</text:page-number></text:p></style:footer>"
    )
    expected = "Withdrawn\n\nTitle\n\n10⁴ μg of H₂O in 1998[1]\n\nFoot\n\n[1] Note."
    for name in ("a.odt", "a"):
        assert text_of(name, archive(files(body, margins))) == expected


def test_an_encrypted_document_says_so():
    locked = files("") | {"content.xml": b"\x01", "META-INF/manifest.xml": "<encryption-data/>"}
    assert outcomes("a.odt", archive(locked)) == [("a.odt", "encrypted_file")]


def test_deleted_text_and_comments_are_left_out():
    body = (
        '<text:tracked-changes><text:changed-region text:id="c"><text:deletion><text:p>Old.'
        "</text:p></text:deletion></text:changed-region></text:tracked-changes>"
        "<text:p>New<office:annotation><text:p>Why?</text:p></office:annotation>.</text:p>"
    )
    assert text_of("a.odt", archive(files(body))) == "New."


def test_a_numbered_paragraph_is_read():
    body = "<text:numbered-paragraph><text:p>Rent.</text:p></text:numbered-paragraph>"
    assert text_of("a.odt", archive(files(body))) == "Rent."
