"""The colours of a black body and of a wavelength, in linear sRGB."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .expression import Expression, log, table

Array = NDArray[np.float64]

WAVELENGTHS = np.arange(380.0, 781.0, 5.0)
XYZ_TO_RGB = np.array([[3.2405, -1.5371, -0.4985], [-0.9693, 1.8760, 0.0416], [0.0556, -0.2040, 1.0572]])
# Blender's Blackbody node is constant outside these kelvins.
MIN_TEMPERATURE, MAX_TEMPERATURE = 800, 12000
SECOND_RADIATION_CONSTANT = 1.4388e7  # nm K


@cache
def _matching_functions() -> Array:
    """Wyman, Sloan and Shirley, "Simple Analytic Approximations to the CIE XYZ Color Matching Functions" (2013)."""

    def lobe(centre: float, left_width: float, right_width: float) -> Array:
        return np.exp(-0.5 * ((WAVELENGTHS - centre) / np.where(WAVELENGTHS < centre, left_width, right_width)) ** 2)

    x = 1.056 * lobe(599.8, 37.9, 31.0) + 0.362 * lobe(442.0, 16.0, 26.7) - 0.065 * lobe(501.1, 20.4, 26.2)
    y = 0.821 * lobe(568.8, 46.9, 40.5) + 0.286 * lobe(530.9, 16.3, 31.1)
    z = 1.217 * lobe(437.0, 11.8, 36.0) + 0.681 * lobe(459.0, 26.0, 13.8)
    return np.stack([x, y, z], axis=1)


def blackbody(kelvins: Expression) -> Expression:
    """With a luminance of 1."""
    temperatures = np.geomspace(MIN_TEMPERATURE, MAX_TEMPERATURE, 64)
    spectra = WAVELENGTHS**-5 / np.expm1(SECOND_RADIATION_CONSTANT / np.outer(temperatures, WAVELENGTHS))
    xyz = spectra @ _matching_functions()
    colors = np.maximum(xyz / xyz[:, 1:2] @ XYZ_TO_RGB.T, 0)
    return table(log(kelvins / MIN_TEMPERATURE) / log(MAX_TEMPERATURE / MIN_TEMPERATURE), colors.tolist())


def wavelength(nanometres: Expression) -> Expression:
    blender_scale = 1 / 2.52
    colors = np.maximum(_matching_functions() @ XYZ_TO_RGB.T * blender_scale, 0)
    return table((nanometres - WAVELENGTHS[0]) / (WAVELENGTHS[-1] - WAVELENGTHS[0]), colors.tolist())
