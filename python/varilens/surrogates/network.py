"""A ReLU network with one hidden layer, trained by Andreev's recipe."""

from numbers import Real

import numpy as np

from varilens._checks import FloatArray, RandomState, whole_number
from varilens._core import network as kernels
from varilens._execution import progress_bar
from varilens.inputs import Inputs
from varilens.surrogates._columns import standardized
from varilens.surrogates.base import Surrogate

MAX_WEIGHTS = 100_000_000
MAX_EPOCHS = 100_000_000
INPUT_NORM = 2.0  # the root mean square length of a standardized row; longer ones make the descent unstable


class ReLUNetwork(Surrogate):
    """The network ``y = C relu(B x + b) + c``. It suits models with kinks, given thousands of runs.

    Training follows Andreev (2016). Weights start uniform within 1 / sqrt(fan-in). Each epoch passes over
    the centred runs in a new random order, and takes a gradient step on each run's mean absolute error.
    It works in single precision, on one thread.

    Args:
        hidden: The number of hidden units.
        epochs: The number of passes over the runs.
        standardize: Scale each column by its standard deviation, so that units do not matter. False is the
            paper's literal recipe, which only centres them, and needs values of about 1.
        learning_rate: The rate of the first epoch.
        rate_share: Each later rate is this share of the previous epoch's mean absolute error.
        inputs: Needed only to name the columns, or to declare categorical ones. Each label gets a unit.
        random_state: Seeds the first weights and the orders.
        progress: Show a progress bar while training.
        threads: For `predict`; None means all cores.

    Attributes:
        loss_curve_: Each epoch's mean absolute error, in standardized units if ``standardize``.
        first_layer_: B transposed, then a row for b, in the units of X: (inputs + 1, hidden).
        second_layer_: C transposed, then a row for c, in the units of Y: (hidden + 1, outputs).
    """

    def __init__(
        self,
        hidden: int = 64,
        epochs: int = 10_000,
        *,
        standardize: bool = True,
        learning_rate: float = 0.1,
        rate_share: float = 0.01,
        inputs: Inputs | None = None,
        random_state: RandomState = None,
        progress: bool = False,
        threads: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.standardize = standardize
        self.learning_rate = learning_rate
        self.rate_share = rate_share
        self.inputs = inputs
        self.random_state = random_state
        self.progress = progress
        self.threads = threads

    def _fit(self, X: FloatArray, Y: FloatArray) -> None:
        X = self._one_hot(X)
        inputs, outputs = X.shape[1], Y.shape[1]
        hidden = whole_number(self.hidden, "hidden", 1, MAX_WEIGHTS // (inputs + outputs))
        epochs = whole_number(self.epochs, "epochs", 0, MAX_EPOCHS)
        rates = _positive(self.learning_rate, "learning_rate"), _positive(self.rate_share, "rate_share")

        scaled = standardized if self.standardize else _centred
        X, x_mean, x_spread = scaled(X)
        Y, y_mean, y_spread = scaled(Y)
        gain = min(1, INPUT_NORM / np.sqrt(inputs)) if self.standardize else 1
        generator = np.random.default_rng(self.random_state)
        first = generator.uniform(-1, 1, (inputs + 1, hidden)) / np.sqrt(inputs)
        second = generator.uniform(-1, 1, (hidden + 1, outputs)) / np.sqrt(hidden)
        seed = int(generator.integers(2**63))
        with progress_bar(self.progress, epochs, "training", "epochs") as progress:
            first, second, losses = kernels.train(first, second, gain * X, Y, epochs, *rates, seed, progress)
        diverged = epochs > 0 and not losses[-1] <= 10 * max(losses[0], np.abs(Y).mean())
        if diverged or not all(np.isfinite(array).all() for array in (first, second, losses)):
            cure = "lower learning_rate and rate_share" if self.standardize else "use standardize=True"
            raise ValueError(f"the training diverged: {cure}")

        # Fold the scaling into the layers.
        first[:-1] *= np.divide(gain, x_spread, out=np.zeros(inputs), where=x_spread > 0)[:, None]
        first[-1] -= np.einsum("k,kj", x_mean, first[:-1])
        second *= y_spread
        second[-1] += y_mean
        self.first_layer_, self.second_layer_, self.loss_curve_ = first, second, losses

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        return kernels.predict(self.first_layer_, self.second_layer_, self._one_hot(X), threads)


def _centred(table: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    mean = table.mean(axis=0)
    return table - mean, mean, np.ones(len(mean))


def _positive(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)
