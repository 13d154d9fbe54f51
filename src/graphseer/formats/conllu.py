"""Dependency parses in CoNLL-U."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from graphseer.errors import InputError
from graphseer.formats.atomic import staged
from graphseer.formats.text import open_text
from graphseer.graphs import Graphs
from graphseer.graphs.build import LINE
from graphseer.text.trees import Sentence, Word, from_sentences, to_sentences


def read_conllu(path: Path) -> Graphs:
    """`sent_id` is the id. Other `# name = value` comments become text columns."""
    return from_sentences(_sentences(path))


def write_conllu(graphs: Graphs, path: Path) -> None:
    with staged(path) as draft, draft.open("w", encoding="utf-8") as stream:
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
            content = content.strip()
            fields = content.split("\t") if "\t" in content else content.split()
            # A comment or a first word also ends a sentence whose blank line was lost.
            if words and (not content or content[0] == "#" or fields[0] == "1"):
                for (*_, head, _), place in zip(words, lines, strict=True):
                    if head > len(words):
                        raise InputError(
                            f"{path}, line {place}: the head {head} is a missing word. "
                            f"This sentence has {len(words)}."
                        )
                name = comments.pop("sent_id", None) or comments.pop("id", None)
                comments[LINE] = str(lines[0])
                yield Sentence(words, name, comments, f"{path}, line {lines[0]}")
                words, lines, comments = [], [], {}
            if content.startswith("#"):
                name, equals, value = content[1:].partition("=")
                if equals:
                    comments[name.strip()] = value.strip()
            elif content and not {"-", "."} & set(fields[0]):  # not a range or an empty node
                words.append(_word(fields, len(words) + 1, f"{path}, line {line}"))
                lines.append(line)


def _word(fields: list[str], number: int, where: str) -> Word:
    if not 8 <= len(fields) <= 10:
        raise InputError(f"{where}: a word needs 10 tab-separated fields, not {len(fields)}.")
    if fields[0] != str(number):
        raise InputError(f"{where}: expected word number {number}, found {fields[0]!r}.")
    if not fields[6].isdecimal():
        raise InputError(f"{where}: the head must be a word's number or 0, not {fields[6]!r}.")
    return Word(fields[1], fields[2], fields[3], int(fields[6]), fields[7])
