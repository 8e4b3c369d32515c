"""The forms keep what was typed, check it before it is sent, and speak in their own terms."""

import re

import pytest
from playwright.sync_api import expect

from solq.kinds.maps.fields import schema_for
from tests.api.dashboard.steps import (
    PHONE,
    button,
    choose_files,
    control,
    newest,
    press,
    refresh,
    sign_in,
    summarize,
    visit,
)
from tests.support.scripted_engine import dictate

TICKETS = ("tickets.csv", b"id,body\n1,The lamp is broken.\n")
REPORT = ("report.csv", b"Tickets of May\n\nid,body\nNumber,Words\n1,First text.\n2,Second text.\n")
# What belongs to the commands or the API.
FOREIGN = re.compile(r"--[a-z]|in the API|max_tokens|text_column|header_row|truncate|Invalid req")


def add_field(page, name, choices=None):
    press(page, "Add a field")
    row = page.get_by_role("group", name="Field", exact=True).last
    row.get_by_label("Name").fill(name)
    if choices:
        row.get_by_label("Type").select_option("choice")
        row.get_by_label("Choices").fill(choices)
    return row


def refused(page, name, said):
    press(page, name)
    notice = page.locator("form > [role=alert] .notice")
    expect(notice).to_contain_text(said)
    expect(notice).to_be_in_viewport()
    assert not FOREIGN.search(notice.text_content())


def test_each_form_is_kept_while_the_reader_is_away(page, server):
    sign_in(page, server, "prompt")
    control(page, "text").fill(typed := dictate("Kept."))
    press(page, "Run")
    expect(page.get_by_label("Output")).to_have_text("Kept.")
    control(page, "model").select_option("absent")
    visit(page, "Map")
    choose_files(page, TICKETS)
    press(page, "{{body}}")
    add_field(page, "kind", "bug, other").get_by_label("May be empty").check()
    visit(page, "Summarize")
    choose_files(page, ("notes.txt", b"Text."))
    control(page, "style").select_option("written")
    visit(page, "Jobs")
    visit(page, "Summarize")
    expect(page.locator(".files")).to_contain_text("notes.txt")

    for _ in ("from memory", "after a reload"):
        expect(control(page, "style")).to_have_value("written")
        visit(page, "Prompt")
        expect(control(page, "text")).to_have_value(typed)
        expect(page.get_by_label("Output")).to_have_text("Kept.")
        expect(control(page, "model")).to_have_value("absent")
        visit(page, "Map")
        expect(control(page, "prompt")).to_have_value("{{body}}")
        expect(page.locator(".sheet")).to_contain_text("The lamp is broken.")
        expect(page.get_by_label("Choices")).to_have_value("bug, other")
        expect(page.get_by_label("May be empty")).to_be_checked()
        visit(page, "Summarize")
        page.reload()


def test_a_slip_in_a_map_is_refused_before_a_batch_is_made(page, server):
    last = newest(server, "/v1/batches")
    page.set_viewport_size(PHONE)
    sign_in(page, server, "map")
    choose_files(page, TICKETS)
    control(page, "prompt").fill("{{bdoy}}")
    refused(page, "Start", "no such column")
    expect(control(page, "prompt")).to_be_focused()
    control(page, "prompt").fill("No placeholder")
    refused(page, "Start", "names no column")
    control(page, "prompt").fill("{{body}}")
    control(page, "system").fill("{{max}}")
    refused(page, "Start", "{{max}}")
    control(page, "system").fill("")
    control(page, "encoding").fill("klingon")
    refused(page, "Start", "“Encoding”: unknown encoding")
    control(page, "encoding").fill("")
    add_field(page, "body")
    refused(page, "Start", "clashes")
    add_field(page, "body")
    refused(page, "Start", "Two fields are named 'body'")
    assert newest(server, "/v1/batches") == last


def test_a_refusal_stays_in_view_when_the_form_grows_above_it(page, server):
    sign_in(page, server, "summarize")
    choose_files(page, ("pairs.csv", b"left,right\nOne.,Two.\n"))
    refused(page, "Summarize", "“Text column”")
    page.evaluate("document.documentElement.style.overflowAnchor = 'none'")
    page.locator(".model-note").evaluate("note => note.style = 'display: block; height: 900px'")
    expect(page.locator("form > [role=alert] .notice")).to_be_in_viewport()


def test_a_slip_in_a_summary_or_a_prompt_is_refused_in_the_forms_terms(page, server):
    last = newest(server, "/v1/batches")
    sign_in(page, server, "summarize")
    choose_files(page, ("pairs.csv", b"left,right\nOne.,Two.\n"))
    refused(page, "Summarize", "“Text column”")
    expect(control(page, "text_column")).to_be_focused()
    control(page, "text_column").fill("lfet")
    refused(page, "Summarize", "no such column: 'lfet'")
    control(page, "text_column").fill("left")
    control(page, "max_tokens").fill("99999")
    control(page, "effort").select_option("high")
    refused(page, "Summarize", "lower “Max tokens”")
    control(page, "style").select_option("quoted")
    refused(page, "Summarize", "contradicts")
    control(page, "effort").select_option("")
    control(page, "language").fill("German")
    refused(page, "Summarize", "“Language”")
    assert newest(server, "/v1/batches") == last

    visit(page, "Prompt")
    control(page, "text").fill("Hello")
    control(page, "max_tokens").fill("99999")
    refused(page, "Run", "Shorten the prompt or lower “Max tokens”.")


def test_a_columns_name_is_not_reworded(page, server):
    page.goto(server.url)
    said = "It names {{max_tokens}}. Its columns are: 'text_column', 'a header_row b'."
    reword = "(said) => import('/static/wording.js').then((m) => m.inFormTerms(said))"
    assert page.evaluate(reword, said) == said


def test_every_choice_is_kept_and_enter_starts_nothing(page, server):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    sign_in(page, server, "summarize")
    choose_files(page, ("notes.txt", b"Text."))
    control(page, "language").press("Enter")
    visit(page, "Map")
    choose_files(page, TICKETS)
    press(page, "{{body}}")
    add_field(page, "sure?", "yes, no, ?")
    row = add_field(page, "why", "what, why?")
    row.get_by_label("May be empty").check()
    for field in [*row.locator("input, select").all(), control(page, "max_tokens")]:
        field.press("Enter")
        page.keyboard.press("Escape")
    assert sent == [f"{server.url}/v1/files"]

    with page.expect_request("**/v1/maps") as started:
        row.get_by_label("Name").press("Control+Enter")
    fields = schema_for(started.value.post_data_json["fields"])["properties"]
    assert fields == {
        "sure?": {"enum": ["yes", "no", "?"]},
        "why": {"enum": ["what", "why?", None]},
    }


@pytest.mark.parametrize("view", ["map", "summarize"])
def test_the_header_row_gives_the_preview_and_the_run_the_same_table(page, server, view):
    sign_in(page, server, view)
    choose_files(page, REPORT)
    expect(page.locator(".sheet thead th")).to_have_text(["Row", "id", "body"])
    expect(page.locator("form .notice.warn")).to_contain_text("Tickets of May")
    control(page, "header_row").fill("4")
    expect(page.locator(".sheet thead th")).to_have_text(["Row", "Number", "Words"])
    expect(page.locator("main")).to_contain_text("report.csv has 2 rows")
    notes = page.locator("form .notice.warn").all_text_contents()
    assert notes and not FOREIGN.search("".join(notes))

    control(page, "max_tokens").fill("20")
    if view == "map":
        press(page, "{{Words}}")
    else:
        control(page, "text_column").fill("Words")
    page.locator("main .primary").press("Enter")
    expect(page.locator(".batch")).to_contain_text("2 of 2")
    expect(page.locator("main")).to_contain_text("Second text.")
    expect(page.locator(".notice.warn")).to_contain_text(notes)

    visit(page, view.title())
    choose_files(page, TICKETS)
    expect(page.locator(".sheet")).to_contain_text("The lamp is broken.")
    expect(control(page, "header_row")).to_have_value("")


def test_an_error_that_asks_for_an_encoding_leads_to_its_control(page, server):
    sign_in(page, server, "summarize")
    files = {"price.txt": "Price £5.", "stray.txt": "Déjà vu à Zürich."}
    choose_files(page, ("price.txt", files["price.txt"].encode("cp1252")))
    choose_files(page, ("stray.txt", files["stray.txt"].encode() + b" \xff"))
    press(page, "Summarize")
    unread, guessed = (page.locator(".result", has_text=name) for name in files)
    expect(unread).to_contain_text("name its encoding with “Encoding”.")
    expect(guessed).to_contain_text("encoding was a guess")
    assert not FOREIGN.search(page.locator("main").text_content())
    page.get_by_role("link", name="Change the settings").click()
    expect(control(page, "encoding")).to_be_focused()
    control(page, "encoding").fill("cp1252")
    press(page, "Summarize")
    expect(unread).to_contain_text("Price £5.")
    visit(page, "Summarize")
    expect(button(page, "Summarize")).to_be_visible()
    expect(page.locator(".files")).to_have_count(0)


def test_a_form_names_no_model_and_shows_the_default_for_its_work(page, server):
    works = {"small": ["jobs", "embeddings"], "large": ["maps", "written_summaries"]}
    states = {"small": "ready", "large": "unloaded"}
    models = [{"id": f"org/{n}", "default_for": works[n], "status": states[n]} for n in works]
    page.route("**/v1/models?*", lambda route: route.fulfill(json={"data": models}))
    chosen, note = page.locator("[name=model] :checked"), page.locator(".model-note")
    sign_in(page, server, "prompt")
    expect(chosen).to_have_text("Default: small")
    visit(page, "Summarize")
    expect(chosen).to_have_text("Default")
    control(page, "instruction").fill("Be brief.")
    expect(chosen).to_have_text("Default: large")
    control(page, "style").select_option("quoted")
    expect(chosen).to_have_text("Default")
    control(page, "effort").select_option("medium")
    expect(chosen).to_have_text("Default: small")
    visit(page, "Map")
    expect(chosen).to_have_text("Default: large")
    expect(note).to_contain_text("loads when it is first needed")

    progress = "org/large to download: 2.10GB of 6.15GB"
    (worker,) = server.workers()
    worker |= {"model": "org/large", "status": "loading", "waiting_for": progress}
    page.route("**/v1/workers?*", lambda route: route.fulfill(json={"data": [worker]}))
    refresh(page)
    expect(note).to_contain_text(progress)
    choose_files(page, TICKETS)
    press(page, "{{body}}")
    with page.expect_request("**/v1/maps") as started:
        press(page, "Start")
    assert "model" not in started.value.post_data_json


def test_a_download_shows_wherever_one_waits_and_is_no_fault(page, server):
    progress = "absent to download: 2.10GB of 6.15GB"
    loading = server.workers()[0] | {
        "model": "absent",
        "status": "loading",
        "waiting_for": progress,
    }
    job = server.client.submit("Hello", model="absent")
    batch = summarize(server, [{"text": "Text."}], model="absent")
    reason = server.http.get(f"/v1/jobs/{job.id}").json()["waiting_for"]

    def while_downloading(route):
        if "/v1/workers" in route.request.url:
            route.fulfill(json={"data": [loading]})
        else:
            route.fulfill(body=route.fetch().text().replace(reason, progress))

    sign_in(page, server, "prompt")
    page.route(lambda url: "/v1/" in url and "/events" not in url, while_downloading)
    views = {
        "": ".verdict.busy",
        f"jobs/{job.id}": ".card:first-of-type",
        f"batches/{batch}": ".batch",
        "jobs?status=queued": "tbody",
        "?workers": "td.notes",
    }
    for view, where in views.items():
        page.goto(f"{server.url}/#/{view}")
        expect(page.locator(f"main {where}")).to_contain_text(progress)
        expect(page.locator(where).locator(".text-warn, .text-bad, .badge.warn")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")
