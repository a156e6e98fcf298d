"""Columns of sentences, as sequences of word numbers."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curriculum.tasks.files import cells
from curriculum.tasks.files.blocks import Block, Cells

MOST_WORDS = 20_000
LEAST_WORDS_A_CELL = 3
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # a character stands for a word
APART = rf"([^\pL\pM\pN\s']|[{UNSPACED}])"
START, UNKNOWN, FIRST_WORD = range(3)  # within a column's own numbers


def words_a_cell(text: Cells) -> float:
    words = pc.count_substring_regex(text, rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
    return float(pc.mean(words).as_py())


def vocabulary(texts: Iterable[Cells]) -> list[str]:
    """The commonest words, of those that occur twice."""
    counts = pa.concat_arrays([pc.value_counts(_words(text)[0]) for text in texts])
    totals = pa.Table.from_struct_array(counts).group_by("values").aggregate([("counts", "sum")])
    common = totals.filter(pc.greater(totals["counts_sum"], 1))
    ranked = common.sort_by([("counts_sum", "descending"), ("values", "ascending")])
    return ranked["values"][:MOST_WORDS].to_pylist()


def encode(
    block: Block, vocabularies: Mapping[str, Sequence[str]]
) -> tuple[np.ndarray, np.ndarray, int]:
    """The rows' numbers end to end, each row's length, and how many words were unknown.

    Each column has numbers of its own, and begins with one, so no row is empty. 0 is for padding.
    """
    numbers, rows = [], []
    offset, unknown = 1, 0
    for name, known in vocabularies.items():
        words, of_row = _words(cells.strings(block, name))
        places = pc.index_in(words, pa.array(known, pa.large_string()))
        unknown += places.null_count
        places = places.fill_null(UNKNOWN - FIRST_WORD).to_numpy()
        numbers += [np.full(len(block), offset + START), offset + FIRST_WORD + places]
        rows += [np.arange(len(block)), of_row]
        offset += FIRST_WORD + len(known)
    of_row = np.concatenate(rows)
    in_order = np.concatenate(numbers)[np.argsort(of_row, kind="stable")]
    return in_order.astype(np.int32), np.bincount(of_row), unknown


def decode(numbers: np.ndarray, vocabularies: Mapping[str, Sequence[str]]) -> str:
    """In lower case, and with a mark for each word that is not known."""
    words = [word for known in vocabularies.values() for word in ("|", "[?]", *known)]
    return " ".join(words[number - 1] for number in numbers[1:].tolist() if number)


def count_of_numbers(vocabularies: Mapping[str, Sequence[str]]) -> int:
    return 1 + sum(FIRST_WORD + len(known) for known in vocabularies.values())


def _words(text: Cells) -> tuple[Cells, np.ndarray]:
    """All the words and signs, and the row of each."""
    text = pc.utf8_lower(pc.utf8_normalize(text.cast(pa.large_string()), "NFKC"))
    spaced = pc.replace_substring_regex(pc.replace_substring(text, "’", "'"), APART, r" \1 ")
    lists = pc.utf8_split_whitespace(spaced)
    words = lists.flatten()
    is_word = pc.not_equal(words, "")
    return words.filter(is_word), pc.list_parent_indices(lists).filter(is_word).to_numpy()
