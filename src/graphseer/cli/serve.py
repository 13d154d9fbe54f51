"""`graphseer serve`."""

from pathlib import Path

import click

from graphseer.cli import explain, options
from graphseer.cli.terminal import say
from graphseer.errors import InputError


@click.command()
@options.model
@click.option("--index", type=options.PATH, metavar="DIR", help="An index to search.")
@click.option(
    "--ranker",
    "rankers",
    type=options.PATH,
    multiple=True,
    metavar="DIR",
    help="A folder from `train-ranker`, to offer beside the named rankers.",
)
@explain.measured_option
@explain.nearest_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="0 takes any free one.  [default: 8000]",
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen.  [default: 127.0.0.1, which only this machine can reach]",
)
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="Another name by which it is reached."
)
@click.option(
    "--max-upload",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=20,
    metavar="MB",
    help="The largest file or request.  [default: 20]",
)
@options.threads
@options.device
@options.precision
def serve(
    folder: Path | None,
    index: Path | None,
    rankers: tuple[Path, ...],
    measured: Path | None,
    nearest: int | None,
    port: int,
    host: str,
    allow_host: tuple[str, ...],
    max_upload: float,
    threads: int | None,
    device: str,
    precision: str,
) -> None:
    """Predict and search in a browser, or through a JSON API."""
    explaining = explain.Explaining(True, measured, nearest)
    if not host.strip():
        raise click.BadParameter("it is empty.", param_hint="--host")
    try:
        import starlette  # noqa: F401
        import uvicorn  # noqa: F401
    except ImportError:
        raise InputError("Serving needs the web extra: pip install '.[web]'") from None
    from graphseer.prediction.model import Model
    from graphseer.search.index import Index
    from graphseer.search.stored import load_ranker
    from graphseer.web import server
    from graphseer.web.app import Service
    from graphseer.web.inputs import MEGABYTE
    from graphseer.web.searching import Library

    trained = {path.resolve().name: load_ranker(path) for path in rankers}
    if len(trained) < len(rankers):
        raise InputError("Two rankers' folders have one name. Rename one of them.")
    with server.listen(host, port) as listener:
        service = Service(
            explaining.explainer(Model.load(folder, device, precision), threads),
            Library(Index.load(index) if index else None, trained),
            f"Model: {folder.resolve().name}" if folder else "HOMO–LUMO gap in eV, bundled model",
            round(max_upload * MEGABYTE),
            threads,
        )
        server.serve(service, listener, [host, *allow_host], say)
