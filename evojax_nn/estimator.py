"""`fit` as scikit-learn estimators."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evojax_nn.core.settings import as_flag
from evojax_nn.data.cells import Cells, positions_among
from evojax_nn.data.frames import records_as_frame, unpack
from evojax_nn.data.table import as_table
from evojax_nn.fitting.fit import fit


class _Estimator(BaseEstimator):
    def __init__(
        self,
        effort: str = "normal",
        *,
        ensemble: bool = False,
        tolerance: Any = None,
        max_error: Any = None,
        max_hidden: int | None = None,
        max_weights: int | None = None,
        log: Any = "auto",
        split: str = "auto",
        monotone: Any = None,
        dtype: Any = "float32",
        max_seconds: float | None = None,
        progress: bool | None = False,
        random_state: Any = 0,
    ) -> None:
        self.effort = effort
        self.ensemble = ensemble
        self.tolerance = tolerance
        self.max_error = max_error
        self.max_hidden = max_hidden
        self.max_weights = max_weights
        self.log = log
        self.split = split
        self.monotone = monotone
        self.dtype = dtype
        self.max_seconds = max_seconds
        self.progress = progress
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        """A stored estimator may be handed to others, so it holds nothing of the training rows."""
        state = super().__getstate__()
        return state | {"result_": self.result_.without_rows()} if hasattr(self, "result_") else state

    def _fit(self, X: Any, y: Any, task: str, **by_row: Any) -> None:
        settings = self.get_params()
        use_ensemble, state = as_flag("ensemble", settings.pop("ensemble")), settings.pop("random_state")
        seed = state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1)
        X = self._checked(X, reset=True)
        self.result_ = fit(X, y, task=task, seed=int(seed), **by_row, **settings)
        self.model_ = self.result_.ensemble if use_ensemble else self.result_.model
        self.feature_importances_ = np.array(
            [self.result_.importance[name] for name in self.model_.schema.input_names]
        )

    def _checked(self, X: Any, reset: bool = False) -> Any:
        """A data frame stays one, so that the model gets its categories and matches its columns by name."""
        if not reset:
            check_is_fitted(self, "model_")
        X = records_as_frame(X)
        if not hasattr(X, "columns"):
            # The model's own check of NaN names the row and the column.
            checked = validate_data(self, X, reset=reset, ensure_all_finite=False)
            # scikit-learn would read the text "1_11" as 111, so cells of any type are left to the model.
            return X if getattr(X, "dtype", None) == np.dtype(object) else checked
        if reset or self.model_.schema.input_coding.names is None:
            validate_data(self, X, reset=reset, skip_check_array=True)
        return X

    def _required(self, y: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return y


class EvoRegressor(RegressorMixin, _Estimator):
    """A scikit-learn regressor that finds the smallest accurate network for one or more numeric targets.

    The arguments that are not described here are those of `enn.fit`.

    Args:
        ensemble: Whether to predict with the most accurate ensemble, in place of the small model.
        progress: Whether to show a progress bar. By default there is none.
        random_state: A whole number is used as the seed. With None or a `RandomState`, a seed is drawn.

    Attributes:
        model_: The `Model` that predicts, which can be saved and exported.
        result_: The `Fit` that `enn.fit` returned.
        feature_importances_: The importance of each column to the small model, in the order of the columns.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> X = np.linspace(0, 3, 30)[:, None]
        >>> enn.EvoRegressor(effort="quick").fit(X, np.sin(X[:, 0])).predict(X).shape
        (30,)
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, gradients: Any = None
    ) -> Self:
        """Search for the network. The arguments are those of `enn.fit`."""
        if not hasattr(self._required(y), "iloc") and not hasattr(y, "to_pandas"):
            y = check_array(y, ensure_2d=False, ensure_all_finite=False, dtype=None, input_name="y")
        self._fit(X, y, "regression", sample_weight=sample_weight, groups=groups, gradients=gradients)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each row, shaped as `y` was."""
        X = self._checked(X)
        return self.model_.predict(X)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold a share `level` of new targets."""
        X = self._checked(X)
        return self.model_.predict_interval(X, level)

    def predict_std(self, X: Any) -> np.ndarray:
        """The standard deviation of a new target about the prediction."""
        X = self._checked(X)
        return self.model_.predict_std(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class EvoClassifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier that finds the smallest accurate network for one column of class labels.

    It has the arguments and attributes of `EvoRegressor`.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.

    Examples:
        >>> import numpy as np, evojax_nn as enn
        >>> X = np.linspace(-1, 1, 30)[:, None]
        >>> enn.EvoClassifier(effort="quick").fit(X, X[:, 0] > 0).predict_proba(X).shape
        (30, 2)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for the network. Rows with one label in `groups` are held out together."""
        y = unpack(self._required(y), "y")[1]
        labels = column_or_1d(y, warn=True)
        as_table(labels, "y", categories=labels.dtype.kind != "f")  # This names a missing label's row.
        check_classification_targets(labels)
        y = y if getattr(y, "ndim", 0) == 1 else labels
        self._fit(X, y, "classification", sample_weight=sample_weight, groups=groups)
        self.classes_ = np.array(self.model_.schema.classes, labels.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label for each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        X = self._checked(X)
        return self.model_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are classified correctly. Labels are matched as in `fit`, despite spaces."""
        predicted = self.predict_proba(X).argmax(axis=1)
        labels = column_or_1d(unpack(y, "y")[1])
        cells = Cells(labels, "y", 0)
        actual = np.array(positions_among(self.model_.schema.classes or (), cells.distinct))[cells.codes]
        return float(accuracy_score(actual, predicted, sample_weight=sample_weight))
