"""How long to train, and at what learning rate."""

from dataclasses import dataclass

WARM_UP = 0.1


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    milestones: tuple[int, ...] = ()
    decay: float = 0.2
    patience: int = 0
    """Stop after this many epochs with no better score; 0 never stops early."""
    seed: int = 0
    one_cycle: bool = False
    """In place of the milestones: rise to `learning_rate` over the first `WARM_UP` of the epochs, then fall to 0."""
    decoupled_decay: bool = False
    """AdamW in place of Adam."""
    clip_grad: float = 0.0
    """The greatest norm of an update's gradient; 0 sets none."""
    gradient_accumulation_steps: int = 1
    """How many batches make an update. An epoch's last update may have fewer."""

    def rate(self, epoch: float) -> float:
        """The learning rate after this many epochs, fractions included."""
        if self.one_cycle:
            done = epoch / self.epochs
            rising, falling = 0.04 + 0.96 * done / WARM_UP, (1 - done) / (1 - WARM_UP)
            return self.learning_rate * min(rising, falling)
        return self.learning_rate * self.decay ** sum(epoch >= milestone for milestone in self.milestones)
