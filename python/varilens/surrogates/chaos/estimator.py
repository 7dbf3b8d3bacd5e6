"""The expansion as a surrogate."""

from collections.abc import Sequence
from threading import Event
from typing import Any, Self

import numpy as np

from varilens._checks import FloatArray, RandomState, is_constant
from varilens._execution import blas_threads, for_each, thread_count
from varilens.indices import SobolResult
from varilens.inputs import Inputs
from varilens.surrogates.base import Surrogate
from varilens.surrogates.chaos.basis import Basis
from varilens.surrogates.chaos.expansion import Expansion, evaluate
from varilens.surrogates.chaos.fitting import draw_seed
from varilens.surrogates.chaos.tails import Tails
from varilens.surrogates.chaos.variances import Variances, group_members


class BayesianChaos(Surrogate):
    """A sparse expansion in orthonormal functions, whose prior is learned from the runs.

    This is the surrogate that ``analyze`` fits, after its checks of the table. It has nothing to tune.

    Args:
        inputs: The inputs' distributions. By default, each column's own.
        random_state: Seeds the choice of the runs that are held out while the terms are chosen.
        threads: The most threads to use.
    """

    bases_: list[Basis]  # outputs share one unless they need other functions in a tail
    basis_numbers_: list[int]  # of each output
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
        splits = [
            Variances.of(self.bases_[number], expansion)
            for number, expansion in zip(self.basis_numbers_, self.expansions_, strict=True)
        ]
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
        fits: list[tuple[Basis, Expansion]],
        inputs: Inputs,
        output_names: list[str] | None,
        output_shape: Sequence[int],
    ) -> Self:
        """Take on expansions that were fitted elsewhere, each perhaps to different rows of X."""
        self._describe(X, output_shape, inputs, inputs.names, output_names)
        self._keep(fits)
        return self

    def _keep(self, fits: list[tuple[Basis, Expansion]]) -> None:
        distinct = {id(basis): basis for basis, _ in fits}
        self.bases_ = list(distinct.values())
        self.basis_numbers_ = [list(distinct).index(id(basis)) for basis, _ in fits]
        self.expansions_ = [expansion for _, expansion in fits]

    def _inputs_for(self, X: Any) -> Inputs:
        return Inputs.from_data(X) if self.inputs is None else self.inputs

    def _fit(self, X: FloatArray, Y: FloatArray) -> None:
        assert self.inputs_ is not None
        threads, stop = thread_count(self.threads), Event()
        tails = Tails(self.inputs_, X, draw_seed(self.random_state), stop)

        def fit(y: FloatArray) -> tuple[Basis, Expansion]:
            if is_constant(y) or not tails.basis.varying:
                return tails.basis, Expansion.constant(float(np.median(y)))
            found = tails.fit(X, y, threads=max(threads // Y.shape[1], 1))
            return found.basis, found.expansion

        with blas_threads(1, with_scipy=False):
            self._keep(for_each(fit, list(Y.T), threads, stop=stop))

    def _predict(self, X: FloatArray, threads: int) -> FloatArray:
        if len(self.bases_) == 1:
            return evaluate(self.bases_[0], self.expansions_, X, threads)
        Y = np.empty((len(X), len(self.expansions_)))
        for number, basis in enumerate(self.bases_):
            own = [j for j, each in enumerate(self.basis_numbers_) if each == number]
            Y[:, own] = evaluate(basis, [self.expansions_[j] for j in own], X, threads)
        return Y
