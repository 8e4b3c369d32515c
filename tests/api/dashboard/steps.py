"""What a person does on the dashboard, and the work that it is to show."""

import csv
import io
import time

from playwright.sync_api import expect

from tests.support.waiting import until

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"width": 320, "height": 600}


def sign_in(page, server, view="", key=None):
    page.goto(f"{server.url}/#/{view}")
    page.get_by_label("API key").fill(key or server.settings["api_key"])
    page.keyboard.press("Enter")
    expect(page.locator("#connection")).to_have_text("live")


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def press(where, name):
    """By keyboard, since the page ignores a click that comes faster than a person could aim it."""
    button(where, name).press("Enter")


def refresh(page):
    """Saves the wait for the page's own timer."""
    page.evaluate("dispatchEvent(new Event('solq-refresh'))")


def stop_the_clock(page):
    """Timers still run, but to the page all presses come at once, however slow the machine is."""
    page.clock.set_fixed_time(time.time())


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_bytes()


def downloaded_csv(page):
    text = downloaded(page, "Download CSV").decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def choose_files(page, *files):
    """Each is a name and its content."""
    chosen = [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files]
    page.locator("[type=file]").set_input_files(chosen)


def drop_file(page, name, text):
    make = """([name, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([text], name));
        return data;
    }"""
    page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(make, [name, text])})


def summarize(server, documents, **options):
    answer = server.http.post("/v1/summaries", json={"documents": documents, **options})
    assert answer.status_code == 202, answer.text
    return answer.json()["id"]


def ended(server, batch):
    until(lambda: server.http.get(f"/v1/batches/{batch}").json()["status"] == "completed")
    return batch


def newer(server, path, last):
    """The entries of a list that were made since it began with `last`."""
    return [each for each in server.http.get(path).json()["data"] if each["id"] > (last or "")]


def newest(server, path):
    return server.http.get(path, params={"limit": 1}).json()["first_id"]
