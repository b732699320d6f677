"""Networks for a known function, from the theorems of Kolmogorov, Sprecher, Hecht-Nielsen, Kůrková and Cybenko."""

from shoal.superposition.approximating import approximate
from shoal.superposition.inner import factorial_psi, koppen_psi, sprecher_psi
from shoal.superposition.kurkova import kurkova_sizes
from shoal.superposition.network import Approximation
from shoal.superposition.regions import decision_region, partition
from shoal.superposition.smoothness import modulus_of_continuity, size_estimate, vitushkin_characteristic

__all__ = [
    "Approximation",
    "approximate",
    "decision_region",
    "factorial_psi",
    "koppen_psi",
    "kurkova_sizes",
    "modulus_of_continuity",
    "partition",
    "size_estimate",
    "sprecher_psi",
    "vitushkin_characteristic",
]
