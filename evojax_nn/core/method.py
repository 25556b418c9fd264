"""The protocol that every training method follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import (
    Any,
    ClassVar,
    Generic,
    NamedTuple,
    Protocol,
    Self,
    TypeVar,
    dataclass_transform,
    get_type_hints,
)

import jax
from jax import Array

from evojax_nn.core.objective import Candidate, Loss
from evojax_nn.core.settings import Count, NonNegative, Number, Patience

State = TypeVar("State")


class Proposal(NamedTuple):
    """The best candidate of one step. `finished` says that no further step can help.

    A method that ranks by what only its steps can work out, such as the evidence, gives that as `score`.
    If it does not do so in every step, the scores in between are provisional: patience cannot run out on one.
    """

    candidate: Candidate
    loss: Array
    finished: Array | bool = False
    score: Array | None = None
    is_provisional: Array | bool = False


class Batchable(Loss, Protocol):
    """A loss that knows its memory, so that the engine can put many runs in one batch."""

    def working_elements(self, passes: int) -> int:
        """Roughly how many numbers a step of that many forward passes holds at once."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclass(frozen=True, kw_only=True)
class Method(ABC, Generic[State]):
    """Each subclass becomes a frozen dataclass and a pytree, whose leaves are its traced numbers.

    A subclass annotates `objective` with the smallest protocol of `core.objective` that it needs.

    Attributes:
        steps: The most steps, or generations, to take.
        patience: Stop after this many steps in a row without a better score.
        min_gain: The share of itself by which a score must fall to count as better.
    """

    steps: Count = 200
    patience: Patience = 100
    min_gain: NonNegative = 1e-6

    searches_structure: ClassVar[bool] = False
    uses_lapack: ClassVar[bool] = False
    # Whether a step holds only operations that the tests have checked on 512-bit vectors. It is never
    # inherited, because a subclass may add others.
    wide_vectors: ClassVar[bool] = False
    numbers: ClassVar[dict[str, Number]]
    traced: ClassVar[tuple[str, ...]]

    @abstractmethod
    def init(self, objective: Any, start: Candidate, key: Array) -> State:
        """The state before the first step."""

    @abstractmethod
    def step(self, objective: Any, state: State, key: Array) -> tuple[State, Proposal]:
        """Take one step."""

    def score(self, objective: Any, candidate: Candidate, loss: Array, meets_tolerance: Array) -> Array:
        """What the stage keeps its best candidate by. Lower is better."""
        return loss

    def without_rows(self, state: State) -> State:
        """The state between chunks of steps. A checkpoint stores it, so it must reveal no row of data."""
        return state

    def check(self, objective: Loss) -> None:
        """Raise ValueError, before anything compiles, if this method cannot work on `objective`."""

    def step_work(self, n_weights: int) -> int:
        """Roughly how many forward passes a step costs. It only sizes the first chunk of steps."""
        return 10

    def working_elements(self, objective: Batchable) -> int:
        """Roughly how many numbers a step holds at once. It decides how many runs share an accelerator."""
        return objective.working_elements(self.step_work(objective.allowed.shape[-1]))

    def described(self) -> dict[str, Any]:
        """The settings, as values that print the same in every process."""
        return dict(vars(self))

    def changed_settings(self) -> dict[str, Any]:
        """Those of `described` that differ from their defaults."""
        names = [each.name for each in fields(self) if getattr(self, each.name) != each.default]
        return {name: self.described()[name] for name in names}

    @property
    def proposes_scores(self) -> bool:
        """Whether its proposals carry a `score`. The start has none, and loses to the first that does."""
        return False

    @property
    def has_user_code(self) -> bool:
        """Whether a step may run code from outside this package."""
        return not type(self).__module__.startswith("evojax_nn.methods.")

    @property
    def name(self) -> str:
        return type(self).__name__

    def __post_init__(self) -> None:
        for name, number in self.numbers.items():
            object.__setattr__(self, name, number.checked(f"{self.name}.{name}", getattr(self, name)))

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, kw_only=True)(cls)
        cls.wide_vectors = vars(cls).get("wide_vectors", False)
        hints = get_type_hints(cls, include_extras=True)
        cls.numbers = {
            name: note
            for name, hint in hints.items()
            for note in getattr(hint, "__metadata__", ())
            if isinstance(note, Number)
        }
        cls.traced = tuple(name for name, number in cls.numbers.items() if not number.static)
        jax.tree_util.register_pytree_node_class(cls)

    def tree_flatten(self) -> tuple[list[Any], tuple[tuple[str, Any], ...]]:
        static = tuple(item for item in vars(self).items() if item[0] not in self.traced)
        return [getattr(self, name) for name in self.traced], static

    @classmethod
    def tree_unflatten(cls, static: tuple[tuple[str, Any], ...], leaves: list[Any]) -> Self:
        method = object.__new__(cls)  # JAX passes leaves that the constructor would refuse, such as batches.
        vars(method).update([*static, *zip(cls.traced, leaves, strict=True)])
        return method


def as_methods(stages: Any) -> tuple[Method, ...]:
    """A user's `stages`, which is one method or a list of them."""
    methods = tuple(stages) if isinstance(stages, Iterable) else (stages,)
    if not methods or not all(isinstance(method, Method) for method in methods):
        raise ValueError(f"stages must be a list of methods, such as [enn.BGA(), enn.LM()], not {stages!r}.")
    return methods
