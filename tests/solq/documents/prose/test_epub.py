from tests.solq.documents.samples import archive, outcomes, text_of

HEAD = '<?xml version="1.0"?><html><head><title/><link href="s.css"/></head>'
BOOK = {
    "mimetype": "application/epub+zip",
    "META-INF/container.xml": '<container><rootfile full-path="b/book.opf"/></container>',
    "b/book.opf": '<package><item id="1" href="a%20z.xhtml"/><item id="2" href="b.xhtml"/>'
    '<itemref idref="2"/><itemref idref="1"/></package>',
    "b/s.css": ".up {vertical-align: super}",
    "b/a z.xhtml": f'{HEAD}<body><p>10<span class="up">4</span> cafés</p></body></html>',
    "b/b.xhtml": f"{HEAD}<body><h1>One</h1><p hidden=''>No.</p></body></html>",
}


def test_chapters_are_read_in_the_spines_order_with_the_books_styles():
    assert text_of("a.epub", archive(BOOK)) == "One\n\n10⁴ cafés"


def test_a_locked_or_missing_chapter_fails_the_book():
    lock = {"META-INF/encryption.xml": '<a><CipherReference URI="b/b.xhtml"/></a>'}
    assert outcomes("a.epub", archive(BOOK | lock)) == [("a.epub", "encrypted_file")]
    torn = {name: content for name, content in BOOK.items() if name != "b/b.xhtml"}
    assert outcomes("a.epub", archive(torn)) == [("a.epub", "corrupt_file")]
