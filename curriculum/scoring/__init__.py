"""How hard each example is, according to a model."""

from curriculum.scoring.difficulty import cross_validated_loss, learned_epoch, teacher_loss

__all__ = ["cross_validated_loss", "learned_epoch", "teacher_loss"]
