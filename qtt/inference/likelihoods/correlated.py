"""Normal noise that follows an autoregression along one variable: see `inference.correlation`."""

from dataclasses import dataclass

from qtt.inference.likelihoods.normal import Normal


@dataclass(frozen=True)
class Correlated(Normal):
    """With this correlation between `neighbours`."""

    neighbours: float = 0.0

    name = "correlated"
    weight = 4.0

    @property
    def independence(self) -> float:
        return (1 - self.neighbours**2) / (1 + self.neighbours**2)

    @property
    def persistence(self) -> float:
        return (1 + self.neighbours) / (1 - self.neighbours)

    def describe(self) -> str:
        return f"correlated, by {self.neighbours:.2f} between neighbours"
