"""Keyword scores and similarities become one order. docs/search.md gives the reasons."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[Any]
Matches = Sequence[tuple[int, float]]  # id and score
PAIR_WEIGHT = 0.25
# The keywords' share of the score, by how well the embedding model knows the query's language.
FLUENCY, KEYWORD_SHARE = (0.3, 0.8), (0.9, 0.3)
REPEAT_PENALTY = 0.6
# What a message gains from each of its `context` signals. benchmarks/retrieval.py fits them.
CONTEXT_WEIGHTS = (0.6, 0.6, 0.6, 0.3)
TOPIC_REACH, WORD_REACH = 5, 2  # passages before and after
FULL_LENGTH = 200  # characters


class Passages:
    """Passages of one kind, in memory, in the order of owner and position."""

    def __init__(self, rows: Sequence[tuple[int, str, int, bytes | None, int, int]]) -> None:
        self.ids = np.array([row[0] for row in rows], dtype=np.int64)
        self.by_id = np.argsort(self.ids)
        self.owners: dict[str, int] = {}
        self.owner = np.array([self.owners.setdefault(row[1], len(self.owners)) for row in rows])
        self.position = np.array([row[2] for row in rows])
        self.asks = np.array([bool(row[4]) for row in rows])
        self.length = np.array([row[5] for row in rows])
        self.embedded = np.array([row[3] is not None for row in rows], dtype=bool)
        packed = np.frombuffer(b"".join(row[3] or b"" for row in rows), dtype="<f2")
        self.vectors = packed.astype(np.float32).reshape(max(1, int(self.embedded.sum())), -1)

    def spread(self, matches: Matches) -> Scores:
        scores = np.zeros(len(self.ids))
        if matches:
            ids, values = (np.array(column) for column in zip(*matches, strict=True))
            at = self.by_id[np.searchsorted(self.ids, ids, sorter=self.by_id) % len(self.ids)]
            known = self.ids[at] == ids  # another process may have added passages since
            scores[at[known]] = values[known]
        return scores

    def best_of_owner(self, scores: Scores) -> Scores:
        starts = np.flatnonzero(np.diff(self.owner, prepend=-1))
        return np.asarray(np.maximum.reduceat(scores, starts)[self.owner])

    def best_nearby(self, scores: Scores, steps: Iterable[int]) -> Scores:
        """For each passage, the best score of those so many steps earlier in the same owner."""
        best, scored = np.zeros(len(scores)), np.flatnonzero(scores)
        for step in steps:
            at = scored[(scored + step >= 0) & (scored + step < len(scores))]
            at = at[self.owner[at] == self.owner[at + step]]
            best[at + step] = np.maximum(best[at + step], scores[at])
        return best


def rank(
    table: Passages,
    words: Matches,
    pairs: Matches,
    each_word: Sequence[Matches],
    vector: Scores | None,
    fluency: float,
    *,
    conversation: bool,
    hidden: Mapping[str, int],
    count: int,
) -> list[tuple[int, float, float]]:
    """(id, score, similarity) of the best passages."""
    keyword = table.spread(words) + PAIR_WEIGHT * table.spread(pairs)
    keyword /= keyword.max() or 1
    similarity, meaning, eligible = np.zeros(len(keyword)), keyword.copy(), keyword > 0
    if vector is not None and table.embedded.any():
        known = similarity[table.embedded] = table.vectors @ vector
        lowest = min(known.min(), 0)
        meaning[table.embedded] = (known - lowest) / max(known.max() - lowest, 0.1)
        eligible |= table.embedded
    share = float(np.interp(fluency, FLUENCY, KEYWORD_SHARE))
    scores = share * keyword + (1 - share) * meaning
    if conversation:
        gain = np.dot(CONTEXT_WEIGHTS, context(table, scores, each_word))
        scores = (scores + gain) / (1 + sum(CONTEXT_WEIGHTS))
    else:
        # One passage of a document may have the words and another the meaning.
        whole = share * table.best_of_owner(keyword) + (1 - share) * table.best_of_owner(meaning)
        best = table.best_of_owner(scores)
        scores = np.where(scores == best, whole, scores * REPEAT_PENALTY)
    ends = np.full(len(table.owners), np.inf)
    for owner in hidden.keys() & table.owners.keys():
        ends[table.owners[owner]] = hidden[owner]
    candidates = np.flatnonzero(eligible & (table.position < ends[table.owner]))
    chosen: dict[object, tuple[int, float, float]] = {}
    for at in candidates[np.argsort(-scores[candidates], kind="stable")]:
        # In a conversation a hit is a message, however many passages it has.
        unit = (table.owner[at], table.position[at]) if conversation else at
        chosen.setdefault(unit, (int(table.ids[at]), float(scores[at]), float(similarity[at])))
        if len(chosen) == count:
            break
    return list(chosen.values())


def context(table: Passages, scores: Scores, each_word: Sequence[Matches]) -> list[Scores]:
    """A reply seldom repeats the question's words, and a topic runs over several messages."""
    asked = table.best_nearby((scores - scores.mean()) * table.asks, [1])
    covered = np.zeros(len(scores))
    for matches in each_word:
        covered += table.best_nearby(table.spread(matches), range(-WORD_REACH, WORD_REACH + 1))
    topic = table.best_nearby(scores, range(-TOPIC_REACH, TOPIC_REACH + 1))
    return [asked, covered / (covered.max() or 1), topic, np.minimum(table.length / FULL_LENGTH, 1)]
