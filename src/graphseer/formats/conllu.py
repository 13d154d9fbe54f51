"""Dependency parses in CoNLL-U."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats.atomic import staged
from graphseer.formats.text import create_text, open_text
from graphseer.graphs import Graphs
from graphseer.graphs.build import LINE
from graphseer.text.trees import Sentence, Word, from_sentences, to_sentences

COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL"  # those that are read; two more may follow
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+-\d+|\d+\.[1-9]\d*")


def read_conllu(path: Path) -> Graphs:
    """`sent_id` is the id. Other `# name = value` comments become text columns."""
    return from_sentences(_sentences(path))


def write_conllu(graphs: Graphs, path: Path) -> None:
    with staged(path) as draft, create_text(draft, path) as stream:
        for sentence in to_sentences(graphs):
            for name, text in {"sent_id": str(sentence.id), **sentence.columns}.items():
                if text and not name.startswith("_"):
                    stream.write(f"# {name} = {' '.join(text.split())}\n")
            for number, (form, lemma, upos, head, deprel) in enumerate(sentence.words, 1):
                stream.write(f"{number}\t{form}\t{lemma}\t{upos}\t_\t_\t{head}\t{deprel}\t_\t_\n")
            stream.write("\n")


def _sentences(path: Path) -> Iterator[Sentence]:
    words: list[Word] = []
    lines: list[int] = []
    comments: dict[str, str] = {}
    with open_text(path) as text:
        for line, content in enumerate(chain(text, [""]), 1):
            content = content.lstrip("\ufeff").strip()  # joined files keep their byte-order marks
            fields = content.split("\t" if "\t" in content else None)
            if " " in content or "\xa0" in content:
                fields = list(map(str.strip, fields))
            # A comment or a first word also ends a sentence whose blank line was lost.
            if words and (not content or content[0] == "#" or fields[0] == "1"):
                for word, place in zip(words, lines, strict=True):
                    if word.head > len(words):
                        raise InputError(
                            f"{path}, line {place}: the head {word.head} is a missing word. "
                            f"This sentence has {len(words)}."
                        )
                name = comments.pop("sent_id", None) or comments.pop("id", None)
                comments[LINE] = str(lines[0])
                yield Sentence(words, name, comments, f"{path}, line {lines[0]}")
                words, lines, comments = [], [], {}
            try:
                if content.startswith("#"):
                    comments |= _comment(content)
                elif content and (new := _word(fields, len(words) + 1)):
                    words.append(new)
                    lines.append(line)
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from None


def _comment(content: str) -> dict[str, str]:
    name, equals, value = map(str.strip, content[1:].partition("="))
    if name == "global.columns" and not _is_header(value.split()):
        raise InputError(f"the columns must start with {COLUMNS}.")
    known = name.casefold().replace(" ", "_")
    return {known if known in ("sent_id", "id", "text") else name: value} if equals else {}


def _is_header(fields: list[str]) -> bool:
    return " ".join(fields[:8]).upper() == COLUMNS


def _word(fields: list[str], number: int) -> Word | None:
    """None for a line that adds no node."""
    is_next = fields[0] == str(number)
    if not is_next and (_RANGE_OR_EMPTY_NODE.fullmatch(fields[0]) or _is_header(fields)):
        return None
    if not 8 <= len(fields) <= 10:
        raise InputError(f"a word needs 10 tab-separated fields, not {len(fields)}.")
    if not is_next:
        raise InputError(f"expected word number {number}, found {fields[0][:20]!r}.")
    head = fields[6]
    if head == fields[0] and fields[7].lower() == "root":  # as spaCy has it
        head = "0"
    if not head.isdecimal() or len(head) > 9 or (parent := int(head)) == number:
        raise InputError(f"the head must be another word's number or 0, not {head[:20]!r}.")
    return Word(fields[1], fields[2], fields[3], parent, fields[7])
