"""OpenTURNS's sparse polynomial chaos (LARS, corrected leave-one-out), as the peer of ``analyze``."""

import numpy as np
import openturns as ot

ot.Log.Show(ot.Log.NONE)

MAX_TERMS = 3000
NORMS = (1.0, 0.6)  # total degree, and a hyperbolic set that reaches higher degrees in few inputs at once
DEGREES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20)


def marginal(distribution):
    """The OpenTURNS twin of a frozen SciPy distribution."""
    if distribution.dist.name == "uniform":
        return ot.Uniform(*map(float, distribution.support()))
    if distribution.dist.name == "norm":
        return ot.Normal(distribution.mean(), distribution.std())
    if distribution.dist.name == "lognorm":
        return ot.LogNormal(np.log(distribution.median()), distribution.args[0])
    raise ValueError(f"no twin for {distribution.dist.name}")


def enumeration(inputs, norm):
    if norm == 1:
        return ot.LinearEnumerateFunction(inputs)
    return ot.HyperbolicAnisotropicEnumerateFunction(inputs, norm)


def chaos(X, y, distributions, norm, terms):
    """A fit on ``terms`` polynomials."""
    # As usual, lognormal inputs get Hermite polynomials in their logarithm.
    families = [
        ot.LegendreFactory() if d.dist.name == "uniform" else ot.HermiteFactory() for d in distributions
    ]
    basis = ot.OrthogonalProductPolynomialFactory(families, enumeration(len(families), norm))
    selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
    algorithm = ot.FunctionalChaosAlgorithm(
        ot.Sample(X),
        ot.Sample(y[:, None]),
        ot.JointDistribution([marginal(d) for d in distributions]),
        ot.FixedStrategy(basis, terms),
        ot.LeastSquaresStrategy(selection),
    )
    algorithm.run()
    return algorithm.getResult()


def fit(X, y, distributions, norm, terms):
    """Such a fit's first-order and total indices, and its leave-one-out error."""
    result = chaos(X, y, distributions, norm, terms)
    sobol = ot.FunctionalChaosSobolIndices(result)
    indices = [
        [index(k) for k in range(X.shape[1])] for index in (sobol.getSobolIndex, sobol.getSobolTotalIndex)
    ]
    return np.array(indices), min(result.getErrorHistory())


def search(X, y, distributions):
    """The indices and (norm, terms) of the best fit. Each norm's degree rises until it fails twice."""
    fits = []
    for norm in NORMS:
        order, errors, tried = enumeration(X.shape[1], norm), [], 0
        for degree in DEGREES:
            terms = size(order, norm, degree)
            if terms == tried:
                continue
            indices, error = fit(X, y, distributions, norm, terms)
            fits.append((error, indices, (norm, terms)))
            errors.append(error)
            tried = terms
            if terms == MAX_TERMS or (degree > 5 and min(errors) < min(errors[-2:])):
                break
    return min(fits, key=lambda entry: entry[0])[1:]


def size(order, norm, degree):
    """How many of the enumerated polynomials have a quasi-norm up to ``degree``; at most MAX_TERMS."""
    beyond = (i for i in range(MAX_TERMS) if np.sum(np.array(order(i)) ** norm) > degree**norm + 1e-9)
    return next(beyond, MAX_TERMS)
