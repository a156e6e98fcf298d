"""What Keras 3 needs to train exactly under `tf.distribute`."""

from typing import Any

import tensorflow as tf

PEER_TIMEOUT_SECONDS = 60


class MultiWorkerStrategy(tf.distribute.MultiWorkerMirroredStrategy):
    """`MultiWorkerMirroredStrategy`, mended for Keras 3's `fit`, and with a limit on waiting.

    `fit` hands `reduce` nested values, and asks it to reduce scalars along axis 0.
    """

    def __init__(self, timeout_seconds: float = PEER_TIMEOUT_SECONDS) -> None:
        options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=timeout_seconds)
        super().__init__(communication_options=options)

    def reduce(self, reduce_op: Any, value: Any, axis: int | None = None) -> Any:
        reduce_one = super().reduce

        def reduce_leaf(leaf: Any) -> Any:
            if leaf is None:
                return None
            local = self.experimental_local_results(leaf)[0]
            return reduce_one(reduce_op, leaf, axis if local.shape.rank else None)

        return tf.nest.map_structure(reduce_leaf, value)


class Replicas:
    """This process's place in a strategy."""

    def __init__(self, strategy: Any) -> None:
        self.strategy = strategy
        self.count: int = strategy.num_replicas_in_sync
        local = len(strategy.extended.worker_devices)
        self.several_processes = local < self.count
        first = _process_number(strategy) * local
        self.own = range(first, first + local)
        self.is_chief = first == 0
        self._total = tf.function(
            lambda value: strategy.reduce("SUM", strategy.run(tf.identity, (value,)), axis=None)
        )

    def any(self, flags: list[bool]) -> list[bool]:
        """Whether each flag is set in any process. All processes must call this together."""
        if not self.several_processes:
            return flags
        return [bool(total) for total in self._total(tf.constant(flags, tf.float32)).numpy()]

    def clip_whole_gradient(self, gradients: list[Any], clip: Any) -> list[Any]:
        """Keras clips each replica's part before summing; one device would clip the sum."""
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        whole = tf.distribute.get_replica_context().all_reduce("SUM", dense)
        return [gradient / self.count for gradient in clip(whole)]


def _process_number(strategy: Any) -> int:
    """A strategy tells this only to a function that makes a dataset."""
    numbers = []

    def note(context: Any) -> Any:
        numbers.append(context.input_pipeline_id)
        return tf.data.Dataset.from_tensors([0])

    strategy.distribute_datasets_from_function(note)
    return numbers[0]
