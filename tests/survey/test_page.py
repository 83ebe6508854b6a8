"""The survey page and the stock dashboard, in a real browser."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from qso_dask.runs.progress import read_progress
from tests.conftest import require
from tests.survey.harness import MODELS, PATIENCE

PROGRESS_BARS = """() => [...(window.Bokeh?.documents[0]?._all_models.values() ?? [])]
    .map(model => model.data).find(data => data?.done && data.name?.length)"""


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page
        browser.close()


def test_both_pages_follow_a_run(survey, page):
    survey.spoil("raise", ("wiener", "002"))
    # One worker takes the partitions in order: 48 tasks are the three models of 16 curves.
    survey.allow(48)
    survey.start("--workers", 1)
    survey.until(lambda: "Survey page" in survey.output)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(f"{survey.dashboard}/survey")
    expect(page.locator(".done")).to_have_text("48 of 240 tasks done")

    survey.allow(120)
    expect(page.locator(".done")).to_have_text("120 of 240 tasks done")
    expect(page.locator(".pace")).to_have_text(re.compile(r"1 core, [\d,]+ tasks/s, .* remaining"))
    rows = [row.split() for row in page.locator(".models tr").all_inner_texts()[1:]]
    truth = read_progress(survey.out)
    assert rows == [
        [m.name, *map(str, (80 - m.pending, m.not_converged, m.too_few_epochs, m.failed, m.best))]
        for m in truth.models
    ]
    assert truth.total("best") > 30
    expect(page.locator(".failures")).to_contain_text("FloatingPointError: <b>overflow</b> [red]")
    assert not errors

    page.get_by_role("link", name="dask dashboard").click()
    page.wait_for_function(f"({PROGRESS_BARS})()?.all.join() == '20,20,20'")
    bars = page.evaluate(f"(({{name, done}}) => [name, done])(({PROGRESS_BARS})())")
    assert sorted(bars[0]) == sorted(MODELS)
    assert all(8 <= int(done.split("/")[0]) <= 12 for done in bars[1])

    page.go_back()
    expect(page.locator("#gone")).to_be_hidden()
    survey.finish()
    expect(page.locator("#gone")).to_be_visible()
