"""The page in headless Chromium, which is found on the PATH or by the variable CHROMIUM."""

import csv
import os
import shutil
from dataclasses import replace

import pytest
from rdkit import Chem

import graphseer as gs
from tests.molecules import ORDINARY
from tests.pages import HOSTILE

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = (
    os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect = playwright.expect
expect.set_options(timeout=90_000)  # a first search compiles its kernels


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Fails on a script error, a dialog, a breach of the page's policy or a request elsewhere."""
    home, problems = f"http://127.0.0.1:{server.port}/", []
    with browser.new_page() as tab:
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        tab.on("console", lambda line: "Policy" in line.text and problems.append(line.text))
        ours = home, "file:", "blob:", "data:"
        tab.on("request", lambda asked: asked.url.startswith(ours) or problems.append(asked.url))
        tab.goto(home)
        yield tab
    assert not problems


def predict(page, text):
    page.get_by_label("SMILES, one on each line").fill(text)
    page.get_by_role("button", name="Predict", exact=True).click()


def values(page):
    return list(map(float, page.locator(".estimate b").all_inner_texts()))


def test_predicting_and_finding_similar_molecules_by_keyboard(page):
    for _ in range(3):  # past the two links
        page.keyboard.press("Tab")
    page.keyboard.type("NNC(=O)c1ccncc1 one\nCCO two")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.locator(".picture svg")).to_have_count(2)
    expected = gs.predict(["NNC(=O)c1ccncc1", "CCO"])
    assert values(page) == pytest.approx(list(expected), abs=0.02)
    low, high = map(float, page.locator(".estimate .muted").first.inner_text().split(" to "))
    assert (low, high) == pytest.approx((expected.low[0, 0], expected.high[0, 0]), abs=0.02)
    expect(page.locator(".picture circle")).to_have_count(10 + 3)
    expect(page.locator(".nearest").first).to_contain_text("benzene")

    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Similar":
            break
    page.keyboard.press("Enter")

    expect(page.locator(".hits .id").first).to_have_text("isoniazid")
    expect(page.locator("#search-panel [role=status]")).to_be_focused()
    page.go_back()
    expect(page.locator(".picture svg").first).to_be_visible()


def test_uploading_sorting_and_downloading(page, tmp_path):
    rows = [f"={n},{smiles}" for n, smiles in enumerate(ORDINARY[:30])]
    (tmp_path / "mine.csv").write_text("\n".join(["name,smiles", "typo,xx", *rows]))

    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(tmp_path / "mine.csv")
    expect(page.get_by_text("Predicted 30 of 31 rows. 1 could not be read.").first).to_be_visible()
    (tmp_path / "mine.csv").unlink()  # downloads must not need it
    for _ in range(2):
        page.get_by_role("button", name="homolumogap").click()
    first = values(page)
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".picture svg")).to_have_count(5)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()

    shown = first + values(page)
    assert shown == pytest.approx(sorted(gs.predict(ORDINARY[:30]), reverse=True), abs=0.02)
    *saved, last = csv.DictReader(download.value.path().read_text().splitlines())
    assert [float(row["pred_homolumogap"]) for row in saved] == pytest.approx(shown, abs=0.02)
    assert last["name"] == "typo" and all(row["name"].startswith("'=") for row in saved)


def choose(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "", "buffer": content})


@pytest.mark.parametrize(
    ("encoding", "ordered"),
    [
        ("cp1252", ["-1,5", "2,25", "9", "10,5", ">100", "n.d.", ""]),
        ("cp1252", ["-1,5", "9", "10,5", "1.234,5", ">2000", "n.d.", ""]),
        ("utf-16", ["0.5", "9", "850", "1,200", "<12,000.5", "n.d.", ""]),
    ],
)
def test_a_spreadsheet_is_sorted_by_its_numbers_and_saved_for_excel(page, encoding, ordered):
    rows = [f"00{n};CCO;{ordered[n]}" for n in (6, 3, 1, 5, 4, 0, 2)]
    choose(page, "t.csv", "\r\n".join(["March;;", "ID;SMILES;IC50 µM", *rows]).encode(encoding))

    page.get_by_role("button", name="IC50 µM").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()

    ids, saved = [f"00{n}" for n in range(7)], download.value.path().read_text("utf-8")
    assert page.locator("td[data-label=ID]").all_inner_texts() == ids
    assert saved.startswith("\ufeffID,SMILES,IC50 µM")
    assert [row[:3:2] for row in csv.reader(saved.splitlines()[1:])] == list(
        map(list, zip(ids, ordered, strict=True))
    )


def test_the_atoms_of_an_sd_file_keep_their_numbers(page):
    mol = Chem.RenumberAtoms(Chem.AddHs(Chem.MolFromSmiles("NC(F)=O")), [4, 2, 0, 5, 3, 1])

    choose(page, "one.sdf", Chem.MolToMolBlock(mol).encode())

    expect(page.locator(".picture svg")).to_be_visible()
    titles = page.locator(".picture circle title").all_text_contents()
    expected = {"F, atom 1", "N, atom 2", "O, atom 4", "C, atom 5"}
    assert {title.partition(":")[0] for title in titles} == expected


def test_the_page_asks_which_column_holds_the_smiles(page):
    choose(page, "two.csv", b"reactant_smiles,product_smiles\nCCO,CC=O\n")

    expect(page.get_by_text("name it in the box above")).to_be_visible()
    page.keyboard.type("product_smiles\n")

    expect(page.locator(".subject code")).to_have_text("CC=O")
    expect(page.get_by_label("SMILES column")).to_be_hidden()


def test_dropping_a_file_and_searching_in_it(page):
    dropped = page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        transfer.items.add(new File(["CCO ethanol\\nOc1ccccc1 phenol"], "two.smi"));
        return transfer;
    }""")
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    expect(page.locator(".picture svg")).to_have_count(2)

    page.get_by_role("link", name="Search").click()
    page.locator("#source").select_option("predicted")
    page.get_by_label("Query").fill("c1ccccc1")
    page.keyboard.press("Enter")

    expect(page.locator(".hits > li")).to_have_count(2)
    expect(page.locator(".hits > li").first).to_contain_text("phenol")


def test_searching_and_going_on_from_a_hit(page):
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Query").fill("CCCCCCBr")
    page.get_by_role("button", name="Search", exact=True).click()

    best = page.locator(".hits > li").first
    expect(best.locator(".id")).to_have_text(HOSTILE)
    expect(best.locator("circle[data-node]")).to_have_count(2 * 7)
    expect(page.locator(".hits > li")).to_have_count(10)
    best.get_by_role("button", name="Predict").click()
    expect(page.locator(".subject code")).to_have_text("CCCCCCCCBr")


def test_bad_input_is_explained_and_the_page_carries_on(page):
    alert = page.locator("section:not([hidden]) > [role=alert]")
    predict(page, " ")
    expect(alert).to_have_text("Type a SMILES first.")
    for name, content, message in (
        ("big.csv", b"C" * 600_000, "big.csv is larger than the limit of 0.5 MB"),
        ("<b>.csv", b"x,y\n1,2\n", "<b>.csv has no SMILES column"),
    ):
        choose(page, name, content)
        expect(alert).to_contain_text(message)

    predict(page, f"C1CC\nCCO {HOSTILE}")

    expect(page.locator("tbody .error")).to_have_text("not a valid SMILES")
    expect(page.get_by_role("cell", name=HOSTILE, exact=True)).to_be_visible()
    expect(alert).to_be_empty()
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Query").fill("C1CC")
    page.keyboard.press("Enter")
    expect(alert).to_contain_text("'C1CC' can't be read as SMILES")


def test_nothing_overflows_a_phone(page):
    overflowing = """() => [...document.querySelectorAll("html, .scroll, .hits > li")]
        .filter((box) => box.scrollWidth > box.clientWidth).length"""
    page.set_viewport_size({"width": 360, "height": 740})

    predict(page, f"{'OCC' * 20} {'long' * 30}")
    expect(page.locator(".picture svg")).to_be_visible()
    assert page.evaluate(overflowing) == 0
    page.get_by_role("button", name="Similar").first.click()
    expect(page.locator(".hits > li")).to_have_count(10)
    assert page.evaluate(overflowing) == 0


def test_a_saved_page_sorts_and_shows_one_target_at_a_time(page, tmp_path):
    one = gs.explain(["CCO", "O=Nc1ccccc1"])
    [target], predicted = one.predictions.targets, one.predictions
    twice = {name: getattr(predicted, name).repeat(2, 1) for name in ("values", "low", "high")}
    replace(
        one,
        predictions=replace(predicted, targets=[target, replace(target, name="other")], **twice),
        atoms=[
            a._replace(heat=a.heat._replace(contributions=a.heat.contributions.repeat(2, 1)))
            for a in one.atoms
        ],
    ).save_html(tmp_path / "saved.html")

    page.goto((tmp_path / "saved.html").as_uri())
    page.get_by_role("button", name="other").click()

    expect(page.locator("code").first).to_have_text("O=Nc1ccccc1")
    for layer, name in enumerate([target.name, "other"]):
        page.get_by_label("Colour by").select_option(label=name)
        expect(page.locator("[data-layer]:visible")).to_have_count(2)
        expect(page.locator(f"[data-layer='{layer}']:visible")).to_have_count(2)
