"""The interface that every surrogate shares."""

import inspect
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np

from varilens._checks import FloatArray
from varilens._execution import thread_count
from varilens._files import FilePath
from varilens.inputs import Inputs
from varilens.inputs.collection import require_inputs
from varilens.surrogates._columns import (
    column_range,
    has_categories,
    input_matrix,
    is_ready,
    names_of,
    output_array,
)


@cache
def _parameters(constructor: Any) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(constructor).parameters.items())[1:])


class Surrogate:
    """A fast stand-in for a model. It follows scikit-learn's estimator conventions.

    A subclass's constructor keeps its arguments as given, among them ``threads`` and perhaps ``inputs``.
    The subclass implements `_fit` and `_predict` on finite float matrices. It keeps what it learns in
    attributes that end in ``_`` and hold arrays, JSON-like values, Inputs, or dataclasses of those.

    Attributes:
        inputs_: The distribution of the inputs, or None if the surrogate has none.
        has_categories_: Whether any input is categorical.
        input_names_: The names of the inputs, or None if they came as a bare array.
        output_names_: The names of the outputs, or None if they came as a bare array.
        input_range_: The lowest (row 0) and highest (row 1) value of each input that it was fitted on.
        n_features_in_: The number of inputs.
        output_shape_: The shape of one sample's prediction: ``[]`` if Y was a vector, else ``[outputs]``.
    """

    threads: int | None = None
    _screens_points = False  # whether `_predict` itself refuses NaN and infinity, as the C++ kernels do

    inputs_: Inputs | None
    has_categories_: bool
    input_names_: list[str] | None
    output_names_: list[str] | None
    input_range_: FloatArray
    n_features_in_: int
    output_shape_: list[int]

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn from the runs ``Y[i] = model(X[i])``, given as arrays or data frames, and return self.

        A fit that fails or is interrupted leaves the surrogate as it was.
        """
        return self._fit_tables(X, Y)

    def predict(self, X: Any) -> FloatArray:
        """The outputs at each row of X: a vector if Y was one, else (samples, outputs).

        The columns of a data frame are matched by name, and further columns are ignored.
        """
        X = self._points(X, self._screens_points)
        Y = self._predict(X, self._threads_for(X))
        return Y if self.output_shape_ else Y.ravel()

    def score(self, X: Any, y: Any) -> float:
        """The share of the variance of y that the predictions explain (R^2), averaged over the outputs."""
        predicted = self.predict(X)
        true = output_array(y, len(predicted), self.output_names_)
        if true.size != predicted.size or len(true) == 0:
            raise ValueError(f"cannot score predictions of shape {predicted.shape} against {true.shape}")
        true = true.reshape(len(true), -1)
        gaps = true - predicted.reshape(true.shape)
        missed = np.einsum("ij,ij->j", gaps, gaps)  # much faster than a sum down short rows
        np.subtract(true, true[0], out=gaps)  # exactly zero for a constant output
        spread = np.einsum("ij,ij->j", gaps, gaps) - np.einsum("ij->j", gaps) ** 2 / len(gaps)
        shares = np.divide(missed, spread, out=(missed > 0).astype(float), where=spread > 0)
        return float(1 - shares.mean())

    def save(self, path: FilePath) -> None:
        """Write the fitted surrogate, with its names and distributions, to a file for ``varilens.load``.

        An existing file is replaced only once the new one is complete.
        """
        from varilens.surrogates.storage import save

        self._require_fitted()
        save(self, path)

    # What a subclass provides.

    def _fit(self, X: FloatArray, Y: FloatArray) -> None:
        """Learn from matrices with at least one row. The attributes listed above are already set."""
        raise NotImplementedError(f"{type(self).__name__} is not fitted to data")

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        """Return (samples, outputs). X may be empty, strided or read-only."""
        raise NotImplementedError

    def _inputs_for(self, X: Any) -> Inputs | None:
        """The distribution to fit under. Override this to infer one from X, as the user gave it."""
        return getattr(self, "inputs", None)

    # What a subclass may call.

    def _fit_tables(self, X: Any, Y: Any, **options: Any) -> Self:
        """The body of `fit`, for subclasses whose `fit` has ``options`` to hand on to `_fit`."""
        thread_count(self.threads)
        inputs = self._inputs_for(X)
        names = names_of(X) if inputs is None else list(require_inputs(inputs).names)
        points = input_matrix(X, names, inputs)
        if len(points) == 0:
            raise ValueError("X has no rows")
        values = output_array(Y, len(points))

        fitted = object.__new__(type(self))
        fitted.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"}
        fitted._describe(points, values.shape[1:], inputs, names, names_of(Y))
        fitted._fit(points, values.reshape(len(points), -1), **options)
        self.__dict__ = vars(fitted)
        return self

    def _describe(
        self,
        X: FloatArray,
        output_shape: Sequence[int],
        inputs: Inputs | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> None:
        """Set the shared attributes. A surrogate that is built without `fit` calls this itself."""
        self.inputs_ = inputs
        self.has_categories_ = has_categories(inputs)
        self.input_names_ = None if input_names is None else list(input_names)
        self.output_names_ = None if output_names is None else list(output_names)
        self.input_range_ = column_range(X)
        self.n_features_in_ = X.shape[1]
        self.output_shape_ = list(output_shape)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            # Only a program that has loaded scikit-learn can be waiting for its kind of ValueError.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", ValueError)
            raise error(f"this {type(self).__name__} is not fitted yet: call fit(X, Y) first")

    def _points(self, X: Any, screened: bool = False) -> FloatArray:
        """X as a finite float matrix with the columns that the surrogate was fitted on."""
        if not getattr(self, "has_categories_", True) and is_ready(X, self.n_features_in_, screened):
            return X
        self._require_fitted()
        points = input_matrix(X, self.input_names_, self.inputs_ if self.has_categories_ else None)
        if points.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {points.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return points

    def _one_hot(self, X: FloatArray) -> FloatArray:
        """X with a column of zeros and ones for each label, in place of a categorical input's codes."""
        if not self.has_categories_:
            return X
        labels = [marginal.categories for marginal in require_inputs(self.inputs_).marginals]
        columns = zip(X.T, labels, strict=True)
        return (
            np.column_stack([x[:, None] == np.arange(len(each)) if each else x for x, each in columns]) * 1.0
        )

    def _threads_for(self, X: FloatArray) -> int:
        """Counting the cores would cost more than predicting a single point."""
        return thread_count(self.threads) if len(X) > 1 else 1

    # scikit-learn's protocol.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in _parameters(type(self).__init__)}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. Apart from ``threads``, they take effect at the next `fit`."""
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise ValueError(f"{type(self).__name__} has no {min(unknown)!r}; it has {', '.join(known)}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        parameters = _parameters(type(self).__init__)
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(parameters[name].default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        target = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type="regressor", target_tags=target, regressor_tags=RegressorTags())
