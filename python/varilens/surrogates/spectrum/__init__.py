"""A surrogate for sorted eigenvalues that cross."""

from varilens.surrogates.spectrum.surrogate import SpectrumSurrogate as SpectrumSurrogate
