"""A `tf.data.Dataset` as a pipeline. It is imported only when a user passes one."""

import functools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from curriculum import internals
from curriculum.checks import CurriculumError
from curriculum.data.pipelines import Block
from curriculum.data.trees import leaves, map_leaves

BLOCK_ROWS = 256
BLOCK_VALUES = 1 << 20


class TfDataPipeline:
    """Once a global seed is set, each new iterator over a dataset draws the same random numbers.
    So all visits go through one iterator, over the dataset repeated with a mark after each pass.
    """

    def __init__(
        self, dataset: tf.data.Dataset, name: str, batch_size: int, ranks: list[int] | None = None
    ) -> None:
        """`ranks` are those of an example's arrays, if other data shows them."""
        specs = tf.nest.flatten(dataset.element_spec)
        is_tuple = isinstance(dataset.element_spec, tuple)
        dense = all(isinstance(spec, tf.TensorSpec) for spec in specs)
        if not dense or (is_tuple and len(dataset.element_spec) > 3):
            raise CurriculumError(
                f"{name} must give (x, y) or (x, y, sample_weight), of dense tensors. "
                f"Received: {dataset.element_spec}"
            )
        self.is_endless = _is_endless(dataset)
        if ranks and (rank := leaves(_specs(dataset))[0].shape.rank) is not None:
            gives_batches = rank > ranks[0]
        else:
            gives_batches = _gives_batches(dataset, name, batch_size)
        if not gives_batches:
            dataset = dataset.batch(_block_rows(specs))
        self.varying = map_leaves(lambda s: not s.shape[1:].is_fully_defined(), _specs(dataset))
        blocks = dataset.map(lambda *parts: tf.experimental.Optional.from_value(parts))
        mark = tf.experimental.Optional.empty(_specs(dataset))
        options = tf.data.Options()  # or it would read into the next pass, long before its visit
        options.experimental_optimization.inject_prefetch = False
        passes = blocks.concatenate(tf.data.Dataset.from_tensors(mark)).repeat()
        self._passes = passes.with_options(options)
        self._idle: list[tf.data.Iterator] = []  # one that stands between two passes

    def __call__(self) -> Iterator[Block]:
        iterator = self._idle.pop() if self._idle else iter(self._passes)
        while (block := next(iterator)).has_value():
            yield map_leaves(np.asarray, block.get_value())
        self._idle = [iterator]


def _block_rows(specs: list[tf.TensorSpec]) -> int:
    if not all(spec.shape.is_fully_defined() for spec in specs):
        return 1
    values = sum(spec.shape.num_elements() for spec in specs)
    return int(np.clip(BLOCK_VALUES // max(1, values), 1, BLOCK_ROWS))


def _specs(dataset: tf.data.Dataset) -> tuple[object, ...]:
    spec = dataset.element_spec
    return spec if type(spec) is tuple else (spec,)


def _is_endless(dataset: tf.data.Dataset) -> bool:
    count = dataset.cardinality()
    if count != tf.data.UNKNOWN_CARDINALITY:
        return bool(count == tf.data.INFINITE_CARDINALITY)
    # `filter` and `interleave` hide that what they read is endless.
    sources = internals.dataset_inputs(dataset)
    return bool(sources) and _kind(dataset) != "ending" and all(map(_is_endless, sources))


def _gives_batches(dataset: tf.data.Dataset, name: str, batch_size: int) -> bool:
    """Whether the elements are batches, as `fit` takes them, or single examples."""
    shapes = [spec.shape for spec in tf.nest.flatten(dataset.element_spec)]
    if any(shape.rank == 0 for shape in shapes):
        return False
    firsts = {shape[0] if shape.rank else None for shape in shapes}
    if len(firsts) > 1:
        return False
    (first,) = firsts
    vectors = all(shape.rank == 1 for shape in shapes)  # a batch of numbers, or one sequence
    origin = _origin(dataset)
    if origin == "slices" and (vectors or first not in (None, batch_size)):
        return False
    if origin == "batches" and (first is None or not vectors):
        return True
    if not vectors and (first is None or (origin is None and first == batch_size)):
        return True
    raise CurriculumError(
        f"It is ambiguous whether each element of {name}, of shapes {list(map(str, shapes))}, is "
        "one example or a batch. For examples, end the pipeline with `.padded_batch(32)`; for "
        "batches, with `.unbatch().padded_batch(32)`."
    )


def _origin(dataset: tf.data.Dataset) -> str | None:
    """The last step that decided what an element is: "batches", "slices", or None if unknown."""
    kind = _kind(dataset)
    if kind in ("batches", "slices"):
        return kind
    origins = set(map(_origin, internals.dataset_inputs(dataset)))
    return origins.pop() if len(origins) == 1 and kind != "nested" else None


def _kind(dataset: tf.data.Dataset) -> str | None:
    return _kinds_of_step().get(type(dataset))


@functools.cache
def _kinds_of_step() -> dict[type, str]:
    """TensorFlow does not export these classes, so it is asked to make one of each."""
    empty = tf.data.Dataset.range(0)
    single = tf.data.Dataset.from_tensors
    examples = {
        "batches": [empty.batch(1), empty.batch(1, num_parallel_calls=1), empty.padded_batch(1)],
        "slices": [tf.data.Dataset.from_tensor_slices([0]), empty.batch(1).unbatch()],
        "ending": [empty.take(1), empty.take_while(lambda _: True)],
        "nested": [
            empty.flat_map(single),
            empty.interleave(single),
            empty.interleave(single, num_parallel_calls=1),
            empty.group_by_window(lambda key: key, lambda _, window: window, 1),
        ],
    }
    return {type(step): kind for kind, steps in examples.items() for step in steps}
