"""How much work a committee is given."""

from dataclasses import dataclass, replace

from shoal.validation.folds import N_FOLDS


@dataclass(frozen=True)
class Effort:
    n_folds: int = N_FOLDS
    work: float = 1  # on each member, over the default's
    n_rounds: int = 2  # in which dearer entrants may come in
    n_finalists: int = 3  # the most trained entrants of any size that go on after the pilot folds
    n_pilots: int = 2  # the folds on which it is decided who goes on
    max_time: float | None = None  # seconds since the workers started

    def leaving_time_for(self, n_stages: int) -> "Effort":
        """Each further stage, such as a score on later rows, takes about as long as the race's last."""
        return replace(self, max_time=self.max_time and self.max_time / (1 + 0.6 * n_stages))


EFFORTS = {"quick": Effort(4, 0.6, 1, 1), "default": Effort(), "thorough": Effort(16, 6, 3, 12, 8)}
