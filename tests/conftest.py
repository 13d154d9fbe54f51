import csv
import io

import pytest
from click.testing import CliRunner

from graphseer.cli import main


@pytest.fixture
def graphseer(tmp_path, monkeypatch):
    """Run the command line in an empty folder. A crash fails the test; a refusal is returned."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        result.rows = list(csv.DictReader(io.StringIO(result.stdout)))
        return result

    return run
