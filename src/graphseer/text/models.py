"""Loading the models of the `text` extra, once each."""

import os
from functools import cache
from importlib import import_module
from typing import Any

from graphseer.errors import InputError

PARSER = "en_core_web_sm"
VECTORS = "sentence-transformers/all-MiniLM-L6-v2"
PARSER_VARIABLE = "GRAPHSEER_SPACY_MODEL"


def parser_name(recorded: str | None = None) -> str:
    """The variable comes first: a recorded folder may lie elsewhere on this machine."""
    return os.environ.get(PARSER_VARIABLE) or recorded or PARSER


@cache
def load_parser(name: str) -> Any:
    """A spaCy pipeline, by the name of its package or by its folder."""
    spacy = _extra("spacy")
    try:
        pipeline = spacy.load(name, exclude=["ner"])
    except OSError:
        raise InputError(
            f"spaCy can't load the model {name}. Run `python -m spacy download {PARSER}`, "
            f"or set {PARSER_VARIABLE} to a model's name or folder."
        ) from None
    if "parser" not in pipeline.pipe_names:
        raise InputError(f"The spaCy model {name} has no dependency parser.")
    return pipeline


@cache
def load_encoder(name: str) -> Any:
    """A sentence-transformers model, by its name on the Hugging Face hub or by its folder."""
    encoder_class = _extra("sentence_transformers").SentenceTransformer
    logging = _extra("transformers").logging
    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return encoder_class(name, local_files_only=True)
    except (OSError, ValueError):
        pass  # not downloaded yet
    finally:
        if shown:
            logging.enable_progress_bar()
    try:
        return encoder_class(name)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The word-vector model {name} can't be loaded: {cause}") from None


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Parsing text and word vectors need {module}. In graphseer's folder, "
            'run `pip install ".[text]"`.'
        ) from None
