"""One cellular template at work: dx/dt = −x + A ⋆ y + B ⋆ u + z, with y = clip(x, −1, 1)."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Indices

BOUNDARIES = "fixed", "zero_flux", "periodic"
_WORK_PER_CALL = 2 * 10**8  # cell steps before Ctrl-C is looked for
_TILE = 2**14


@dataclass(frozen=True)
class Boundary:
    kind: str
    value: float

    def padded(self, image: Array, reach: int) -> Array:
        if self.kind == "fixed":
            return np.pad(image, reach, constant_values=self.value)
        return np.pad(image, reach, "edge" if self.kind == "zero_flux" else "wrap")

    def sources(self, size: int, reach: int) -> Indices:
        """Which cell each place of a padded line shows; `size` stands for the fixed value."""
        return Boundary(self.kind, size).padded(np.arange(size), reach)


@dataclass(frozen=True, eq=False)
class Template:
    """`initial` is a number, "input", or "given" for a second image."""

    A: np.ndarray
    B: np.ndarray
    z: float
    initial: float | str

    @property
    def coupled(self) -> bool:
        return np.count_nonzero(self.A) > (self.A.flat[self.A.size // 2] != 0)

    @property
    def natural_step(self) -> float:
        return min(0.1, 1 / (1 + float(np.abs(self.A).sum())))

    def drive(self, image: Array, boundary: Boundary) -> Array:
        """B ⋆ u + z, which never changes."""
        (height, width), drive = image.shape, np.full(image.shape, self.z)
        padded = boundary.padded(image, len(self.B) // 2) if len(self.B) > 1 else image
        taps, rows = np.argwhere(self.B), _TILE // width + 1
        for top in range(0, height, rows):  # in tiles that stay in the cache
            tile = drive[top : top + rows]
            for i, j in taps:
                tile += self.B[i, j] * padded[top + i : top + i + len(tile), j : j + width]
        return drive

    def steady_output(self, image: Array, start: Array | float, boundary: Boundary) -> Array:
        """Where cells that feed back only to themselves end, in closed form."""
        drive, excess = self.drive(image, boundary), self.A.flat[self.A.size // 2] - 1
        if excess < 0:
            return (drive / -excess).clip(-1, 1)
        first = np.clip(start, -1, 1)
        drive += excess * first
        return np.where(drive == 0, first, np.sign(drive))

    def integrate(
        self, image: Array, start: Array | float, boundary: Boundary, step: float, tol: float, most: int
    ) -> tuple[Array, int, bool]:
        """The outputs, the steps taken, and whether the cells came to rest."""
        from shoal.energy.cell_kernel import integrate

        (height, width), reach = image.shape, len(self.A) // 2
        states, drive = np.empty(image.shape, np.float32), self.drive(image, boundary).astype(np.float32, order="C")
        states[:] = start
        outputs = np.full((height + 1, width + 2 * reach), boundary.value, np.float32)
        moving = np.arange(height + 1) < height
        feedback = np.argwhere(self.A).copy(), self.A[self.A != 0].astype(np.float32)
        grid, done = (boundary.sources(height, reach), boundary.sources(width, reach)), 0
        while done < most and moving.any():
            batch = min(most - done, _WORK_PER_CALL // image.size + 1)
            done += integrate(states, outputs, drive, *feedback, *grid, moving, step, tol, batch)
        return states.clip(-1, 1).astype(float), done, not moving.any()


def _template(A: object, B: object, z: float, initial: float | str = 0.0) -> Template:
    return Template(np.array(A, float, ndmin=2), np.array(B, float, ndmin=2), float(z), initial)


_CONTRAST = [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]
_CROSS = [[0, 1, 0], [1, 1, 1], [0, 1, 0]]

# From Chua, "CNN: A Paradigm for Complexity" (1998), and the template files of Goretity's CNNSim.
TEMPLATES = {
    "edge": _template(1, _CONTRAST, -1),
    "grey_edge": _template(2, _CONTRAST, -0.5),
    "corner": _template(2, _CONTRAST, -8.5),
    "hole_filling": _template([[0, 1, 0], [1, 3, 1], [0, 1, 0]], 4, -1, 1.0),
    "connected_components": _template([[0, 0, 0], [1, 2, -1], [0, 0, 0]], 0, 0, "input"),
    "shadow": _template([[0, 0, 0], [0, 2, 2], [0, 0, 0]], 2, 0, 1.0),
    "threshold": _template(2, 0, 0, "input"),
    "dilation": _template(2, _CROSS, 4.5),
    "erosion": _template(2, _CROSS, -4.5),
    "erosion_no_feedback": _template(0, _CROSS, -4),
    "not": _template(1, -2, 0),
    "and": _template(2, 1, -1, "given"),
    "or": _template(2, 1, 1, "given"),
    "isolated_points": _template(1, [[-1, -1, -1], [-1, 1, -1], [-1, -1, -1]], -8),
    "isolated_point_removal": _template(1, [[1, 1, 1], [1, 8, 1], [1, 1, 1]], -1),
}
