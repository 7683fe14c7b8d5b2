"""The supply that a channel had when its share was learnt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearntSupply:
    supply: float
    generators: str
    """Their names and clip lengths. The figure says nothing of any others."""
