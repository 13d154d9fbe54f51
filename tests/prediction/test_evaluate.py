from pathlib import Path

BLEND = Path(__file__).parent / "stored/v2/blend"


def test_measured_numbers_do_not_score_a_yes_no_target(graphseer):
    Path("t.csv").write_text("smiles,greasy\nCCO,0.2\nCCCCCC,3.1\n")
    log = graphseer("evaluate", "-i", "t.csv", "--model", BLEND, status=1).stderr
    assert "yes or no, but 'greasy' holds other numbers" in log
