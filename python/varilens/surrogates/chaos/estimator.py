"""The expansion as a surrogate."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from varilens._checks import FloatArray, RandomState
from varilens.indices import SobolResult
from varilens.inputs import Inputs
from varilens.surrogates.base import Surrogate
from varilens.surrogates.chaos.basis import Basis, is_constant
from varilens.surrogates.chaos.expansion import Expansion
from varilens.surrogates.chaos.fitting import draw_seed, fit_output, for_each
from varilens.surrogates.chaos.variances import Variances, group_members

_BLOCK_VALUES = 2**18  # of the basis, evaluated at once: they stay in cache


class BayesianChaos(Surrogate):
    """A sparse expansion in orthonormal functions, whose prior is learned from the runs.

    This is the surrogate that ``analyze`` fits, after its checks of the table. It has nothing to tune.

    Args:
        inputs: The inputs' distributions. By default, each column's own.
        random_state: Seeds the choice of the runs that are held out while the terms are chosen.
        threads: The most threads to use.
    """

    basis_: Basis
    expansions_: list[Expansion]

    def __init__(
        self, inputs: Inputs | None = None, random_state: RandomState = 0, threads: int | None = None
    ) -> None:
        self.inputs = inputs
        self.random_state = random_state
        self.threads = threads

    def sobol(self) -> SobolResult:
        """The indices of the fitted function, in closed form. ``analyze`` adds intervals and a verdict."""
        self._require_fitted()
        assert self.inputs_ is not None
        splits = [Variances.of(self.basis_, expansion) for expansion in self.expansions_]
        scales = np.array([expansion.scale for expansion in self.expansions_])
        with np.errstate(over="ignore"):
            variances = scales**2 * [split.total[0] for split in splits]

        def result(names: Sequence[str], members: list[list[int]] | None, **more: Any) -> SobolResult:
            shares = [split.shares(members) for split in splits]
            stacked: dict[str, Any] = {
                name: np.array([one[name][..., 0] for one in shares]) for name in shares[0]
            }
            for values in stacked.values():
                values[scales == 0] = np.nan
            return SobolResult(
                **stacked,
                **more,
                input_names=names,
                output_names=self.output_names_ or (),
                variance=variances,
            )

        members = group_members(self.inputs_)
        groups = result(list(self.inputs_.groups), members) if members else None
        whole = result(
            self.inputs_.names, None, groups=groups, mean=[e.mean for e in self.expansions_], surrogate=self
        )
        return whole if self.output_shape_ else whole.output(0)

    def adopt(
        self,
        X: FloatArray,
        basis: Basis,
        expansions: list[Expansion],
        inputs: Inputs,
        output_names: list[str] | None,
        output_shape: Sequence[int],
    ) -> Self:
        """Take on expansions that were fitted elsewhere, each perhaps to different rows of X."""
        self._describe(X, output_shape, inputs, inputs.names, output_names)
        self.basis_, self.expansions_ = basis, expansions
        return self

    def _inputs_for(self, X: Any) -> Inputs:
        return Inputs.from_data(X) if self.inputs is None else self.inputs

    def _fit(self, X: FloatArray, Y: FloatArray) -> None:
        assert self.inputs_ is not None
        self.basis_, seed = Basis.build(self.inputs_, len(X)), draw_seed(self.random_state)

        def fit(y: FloatArray) -> Expansion:
            if is_constant(y) or not self.basis_.varying:
                return Expansion.constant(float(np.median(y)))
            return fit_output(self.basis_, X, y, seed).expansion

        self.expansions_ = for_each(fit, list(Y.T), self.threads)

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        Y = np.empty((len(X), len(self.expansions_)))
        size = max(_BLOCK_VALUES // len(self.basis_.table), 256)

        def predict(first: int) -> None:
            values = self.basis_.values(X[first : first + size])
            for j, expansion in enumerate(self.expansions_):
                Y[first : first + size, j] = expansion.evaluate(self.basis_, values)

        if len(X) <= size:
            predict(0)
        else:
            for_each(predict, range(0, len(X), size), threads)
        return Y
