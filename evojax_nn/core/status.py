"""Why a run stopped: an integer on the device, an enum on the host."""

from enum import IntEnum


class Status(IntEnum):
    """Why a run stopped. `message` says what to try next.

    Attributes:
        TOLERANCE: The tolerance is met.
        MAX_STEPS: The stage took all its `steps`.
        STALLED: The best score did not improve in `patience` steps.
        VALIDATION: The validation error did not improve in `patience` steps.
        CONVERGED: CG or LM found no step that lowers the error.
        PRECISION: The error is down to the rounding of `dtype`.
        DIVERGED: A step overflowed. The model is the best one before that.
        NOT_FINITE: No candidate had a finite loss.
        TIME_LIMIT: `max_seconds` ran out.
        NOT_STARTED: `max_seconds` ran out before this run of a sweep began.
        MAX_HIDDEN: `grow` or `fit` used all its nodes, and missed the limit on the error.
        COMPLETE: `fit` did all the work of its `effort`.
    """

    RUNNING = 0
    TOLERANCE = 1
    MAX_STEPS = 2
    STALLED = 3
    VALIDATION = 4
    CONVERGED = 5
    PRECISION = 6
    DIVERGED = 7
    NOT_FINITE = 8
    TIME_LIMIT = 9
    NOT_STARTED = 10
    MAX_HIDDEN = 11
    COMPLETE = 12

    @property
    def message(self) -> str:
        return _MESSAGES[self]

    def __str__(self) -> str:
        return self.name.lower()


_MESSAGES = {
    Status.RUNNING: "The run has not finished.",
    Status.TOLERANCE: "The training error meets the tolerance.",
    Status.MAX_STEPS: "All steps were taken. More `steps` may lower the error.",
    Status.STALLED: "Nothing improved for `patience` steps. Raise it, or try another seed or method.",
    Status.VALIDATION: "The validation error stopped improving. The model is the best on those rows.",
    Status.CONVERGED: "No step lowers the error. If it is too high, try another seed or more nodes.",
    Status.PRECISION: "The error is down to rounding. To go below that of float32, pass dtype='float64'.",
    Status.DIVERGED: "A step or a derivative overflowed. Lower the learning rate, or start elsewhere.",
    Status.NOT_FINITE: "No candidate had a finite loss. Check the loss function, or pass dtype='float64'.",
    Status.TIME_LIMIT: "`max_seconds` ran out. The model is the best so far. With a checkpoint, call again.",
    Status.NOT_STARTED: "`max_seconds` ran out before this run began. With a checkpoint, call again.",
    Status.MAX_HIDDEN: "No network met the limit on the error. Loosen that, or raise `max_hidden`.",
    Status.COMPLETE: "The search is complete. Another `effort` or `seed` may find a better network.",
}
