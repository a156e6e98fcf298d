"""Examples in shards: what a sampler draws from."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from curriculum import checks
from curriculum.checks import CurriculumError
from curriculum.data import columns, forms
from curriculum.data.batches import Batches, unpack
from curriculum.data.examples import Difficulty, Examples, Parts
from curriculum.data.inputs import is_instance
from curriculum.data.joined import Joined
from curriculum.data.pipelines import Pipelines
from curriculum.data.trees import Tree, leaves, map_leaves
from curriculum.schedules import Catalog, Form, Lesson
from curriculum.schedules.sources import Sources, Usage

LAYOUT_BYTES = 4 << 20


class ShardedExamples:
    """Examples in shards. `ShardedDataset` is the same, in a form that Keras takes.

    Args:
        x, y: arrays; tuples, lists or dicts of arrays; lists of sequences of different lengths,
            which are padded with zeros by batch; or objects with `len` and indexing. If `y` is
            left out, the items of such an object may be `(x, y)` pairs. `x` may also be a list
            with a `tf.data.Dataset` of `(x, y)` for each shard.
        shard_size: examples in a shard (the last may have fewer), or a list with each shard's
            size. The default is one shard.
        batch_size: examples in a step, over all replicas.
        seed: fixes every choice that a schedule makes.
        difficulty: a number for each example; a function from a batch's `(x, y)` to those
            numbers; or "length", for sequences.
        sample_weight: a weight for each example, or such weights for each output.
        transform: `(x, y, rng, **settings) -> (x, y)`, for each training batch. `rng` is a NumPy
            generator that follows from the seed and the step; the settings are `Grow`'s.
        sources: the name of each example's source, for `Mix`. See also `from_sources`.
    """

    def __init__(
        self,
        x: Tree,
        y: Tree = None,
        *,
        shard_size: int | Sequence[int] | None = None,
        batch_size: int = 32,
        seed: int = 0,
        difficulty: Difficulty | None = None,
        sample_weight: Tree = None,
        transform: forms.Transform | None = None,
        sources: ArrayLike | Sources | None = None,
    ) -> None:
        super().__init__()
        checks.integer("batch_size", batch_size)
        checks.integer("seed", seed, 0)
        checks.expect(transform is None or callable(transform), "transform", "callable", transform)
        self.transform = transform
        self.source: Examples | Pipelines
        if datasets := _tf_datasets(x):
            if not (y is None and sample_weight is None and shard_size is None):
                raise CurriculumError("With tf.data, leave out y, sample_weight and shard_size.")
            self.source = _pipelines(datasets, batch_size)
            shard_size = self.source.sizes
        else:
            self.source = copy.copy(x) if isinstance(x, Examples) else Examples(x, y, sample_weight)
        self.source.float_dtype = self._float_dtype()
        self._joined = x if isinstance(x, Joined) else None
        self.streams = self._joined.streams if self._joined else {}
        if sources is not None and not isinstance(sources, Sources):
            has_one_each = np.shape(sources) == (len(self.source),)
            checks.expect(has_one_each, "sources", "a name for each example", np.shape(sources))
            self.numbered("`sources`")
            sources = Sources.named(sources)
        if difficulty is not None:
            self.source = self.numbered("`difficulty`").with_difficulty(difficulty)
        self.catalog = Catalog(
            _shard_bounds(len(self.source), shard_size),
            batch_size,
            seed,
            self.source.difficulty,
            read_classes=lambda: self.numbered("Balancing by class").classes,
            require_rows=self.numbered,
            has_rows=isinstance(self.source, Examples) and not self.streams,
            read_extents=self._extents,
            read_lengths=lambda: self._lengths,
            sources=sources,
        )

    @classmethod
    def from_sources(
        cls,
        sources: Mapping[str, object],
        *,
        batch_size: int = 32,
        seed: int = 0,
        difficulty: Difficulty | None = None,
        transform: forms.Transform | None = None,
    ) -> Self:
        """Named sources, for `Mix` to draw from. Each is a shard.

        A source is `(x, y)`, `(x, y, weights)` or a dataset with `len` and indexing. Or it is a
        stream, which is read in order as it is needed: a `tf.data.Dataset`, an iterable of such
        tuples, or a function that returns one.
        """
        checks.integer("batch_size", batch_size)
        joined = Joined(sources, batch_size, cls._float_dtype())
        return cls(
            joined,
            shard_size=joined.sizes,
            batch_size=batch_size,
            seed=seed,
            difficulty=difficulty,
            transform=transform,
            sources=joined.sources,
        )

    @cached_property
    def layout(self) -> forms.Layout:
        source, size = self.source, self.catalog.size
        if isinstance(source, Examples):
            count = int(np.clip(LAYOUT_BYTES // source.row_bytes, 2, 64))
            sample = source.take(columns.spread(size, count))
        else:
            sample = unpack(self.batches(self.catalog.shard(0))[0])
        return forms.Layout.of(sample, source.ragged_parts[0])

    def with_seed(self, seed: int) -> Self:
        reseeded = copy.copy(self)
        reseeded.catalog = replace(self.catalog, seed=seed)
        return reseeded

    def numbered(self, user: str) -> Examples:
        """The examples, for `user` to read by number. Pipelines must repeat themselves for that."""
        if self.streams:
            raise CurriculumError(
                f"{user} needs examples by number, and a stream has none. Use Mix."
            )
        return self.indexed(user)

    def indexed(self, user: str) -> Examples:
        """As `numbered`, for a user that keeps to the sources that are not streams."""
        return self.source if isinstance(self.source, Examples) else self.source.numbered(user)

    def batches(
        self,
        rows: np.ndarray,
        weights: np.ndarray | None = None,
        class_weight: Mapping[int, float] | None = None,
        part: slice = slice(None),
        batch_size: int | None = None,
    ) -> Batches:
        """That `part` of `rows`, in batches. Whole shards of pipelines are read afresh."""
        source = self.source
        batch_size = batch_size or self.catalog.batch_size
        if isinstance(source, Pipelines) and (route := source.route(rows)):
            reader, places = source.visit(rows, route)
            order = np.argsort(places // reader.window, kind="stable")[part]
            weights = None if weights is None else weights[order]
            return Batches(reader, rows[order], batch_size, weights, class_weight, places[order])
        examples = self.indexed("A lesson that is not of whole shards")
        weights = None if weights is None else weights[part]
        return Batches(examples, rows[part], batch_size, weights, class_weight)

    def for_training(
        self,
        lesson: Lesson,
        epoch: slice,
        part: slice,
        form: Form,
        class_weight: Mapping[int, float] | None,
        first_step: int,
        usage: Usage | None,
    ) -> Batches:
        """That `part` of a lesson, which lies in its `epoch`, in the form, and then transformed."""
        rows, weights = lesson.indices, lesson.weights
        batch_size = form.batch_size or self.catalog.batch_size
        is_regular = self.catalog.has_rows and not self.source.ragged
        pieces = forms.pieces_of(form, self.layout) if form.length and is_regular else 1
        if pieces > 1:
            # A window gives one piece to each of several steps, so that a step meets many texts.
            places = np.arange(part.start, part.stop)[:, None] - batch_size * np.arange(pieces)
            places = epoch.start + (places.ravel() - epoch.start) % (epoch.stop - epoch.start)
            weights = None if weights is None else weights[places]
            batches = self.batches(
                rows[places], weights, class_weight, batch_size=batch_size * pieces
            )
        else:
            batches = self.batches(rows, weights, class_weight, part, batch_size)
        if self._joined and self.streams and usage:
            batches.addresses = self._joined.addresses(batches.rows, usage.drawn)
            batches.streamed_steps = first_step
            batches.are_regular = self._joined.are_regular if self.source.lengths_sampled else None
        if form.length or form.size:
            batches.reform = lambda parts: self.formed(parts, form, in_turn=pieces > 1)
        if self.transform:
            batches.transform = lambda parts, k: self._transformed(parts, form, first_step + k)
        elif form.settings:
            raise CurriculumError(
                f"The schedule sets {', '.join(form.settings)}, but the data has no `transform` "
                "to give that to."
            )
        return batches

    def formed(self, parts: Parts, form: Form, in_turn: bool = False) -> Parts:
        return forms.formed(parts, form, self.layout, self.source.ragged_parts, in_turn)

    def _transformed(self, parts: Parts, form: Form, step: int) -> Parts:
        assert self.transform is not None
        x, y, weight = parts
        changed = self.transform(x, y, self.catalog.rng("transform", step), **form.settings)
        is_pair = isinstance(changed, tuple | list) and len(changed) == 2
        checks.expect(is_pair, "what `transform` returns", "(x, y)", type(changed))
        x, y = map_leaves(self._typed, tuple(map(_lists_as_tuples, changed)))
        if len(sizes := {len(array) for array in leaves((x, y, weight))}) > 1:
            raise CurriculumError(
                f"After `transform`, x, y and weights must have one length, not {sorted(sizes)}."
            )
        return x, y, weight

    def _typed(self, given: ArrayLike) -> np.ndarray:
        array = np.asarray(given)
        return (
            array.astype(self.source.float_dtype, copy=False) if array.dtype.kind == "f" else array
        )

    def _extents(self) -> dict[str, int]:
        lengths = self._lengths
        longest = {} if lengths is None else {"length": columns.padded_length(lengths.max())}
        return self.layout.extents | longest

    @cached_property
    def _lengths(self) -> np.ndarray | None:
        """Kept, as a dataset with indexing must read every example to give them."""
        source = self.source
        if isinstance(source, Examples) and columns.is_ragged(source.x) and not self.streams:
            return columns.sequence_lengths(source.x)
        return None

    def prefetch(self, rows: np.ndarray) -> None:
        if isinstance(self.source, Examples):
            self.source.prefetch(rows)

    @staticmethod
    def _float_dtype() -> np.dtype:
        return np.dtype(np.float32)


def _lists_as_tuples(part: Tree) -> Tree:
    """Keras takes several inputs as a list too."""
    return tuple(part) if isinstance(part, list) else part


def _tf_datasets(x: Tree) -> list[object]:
    parts = x if isinstance(x, list | tuple) else [x]
    if not len(parts) or not hasattr(parts[0], "element_spec"):
        return []
    for part in parts:
        is_dataset = is_instance(part, "tensorflow.data", "Dataset")
        checks.expect(is_dataset, "x", "a tf.data.Dataset for each shard", type(part))
    return list(parts)


def _pipelines(datasets: list[object], batch_size: int) -> Pipelines:
    from curriculum.data.tf_data import TfDataPipeline

    pipelines = [TfDataPipeline(each, f"shard {k}", batch_size) for k, each in enumerate(datasets)]
    for number, pipeline in enumerate(pipelines):
        if pipeline.is_endless:
            raise CurriculumError(
                f"shard {number} never ends. Leave `.repeat()` out, as the schedule repeats "
                "shards; or make it a stream, with `from_sources`."
            )
    return Pipelines(pipelines)


def _shard_bounds(size: int, shard_size: int | Sequence[int] | None) -> np.ndarray:
    if shard_size is None:
        return np.array([0, size])
    sizes = np.ravel(np.array(shard_size, object)).tolist()
    for count in sizes:
        checks.integer("shard_size", count)
    if np.ndim(shard_size) == 0:
        return np.append(np.arange(0, size, sizes[0]), size)
    checks.expect(sum(sizes) == size, "shard_size", f"sizes that sum to {size}", shard_size)
    return np.cumsum([0, *sizes])
