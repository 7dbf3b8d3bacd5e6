"""Why a sample can have no answer."""

_MESSAGES = {
    "not_finite": "the matrices overflow",
    "negative_mass": "the mass matrix is not positive semidefinite: some motion has a negative mass",
    "too_few_finite": "k is too large: the mass matrix is singular, and leaves {finite} finite eigenvalues",
    "no_definite_shift": (
        "the stiffness of the massless unknowns is not positive definite, as with Lagrange multipliers or "
        "unused unknowns; eliminate them first"
    ),
    "singular": "some motion has neither stiffness nor mass, so the eigenvalues are undefined",
    "not_converged": "the eigenvalues did not converge",
}


class UnsolvableError(ValueError):
    """The problem has no answer at one sample.

    Attributes:
        cause: A short key for the reason, such as ``"negative_mass"``.
        row: The sample's row in X, counted from 0, or None if the problem has no parameters.
        finite: The number of finite eigenvalues, if there are too few.
    """

    def __init__(self, cause: str, row: int | None = None, finite: int = 0) -> None:
        super().__init__(cause, row, finite)
        self.cause, self.row, self.finite = cause, row, finite

    def __str__(self) -> str:
        where = "" if self.row is None else f"at row {self.row} of X, "
        return where + _MESSAGES[self.cause].format(finite=self.finite)
