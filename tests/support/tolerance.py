"""How far a sampled figure may stray by chance alone."""

import math

# A right answer falls outside 4.5 standard deviations about once in 150,000 checks.
DEVIATIONS = 4.5


def share_tolerance(share: float, samples: int) -> float:
    """For the share of `samples` that lands on work whose true share is `share`."""
    return DEVIATIONS * math.sqrt(share * (1 - share) / samples)


def count_tolerance(expected: float) -> float:
    """For a count of samples. Busy CPUs cut a task's time into slices, each hit by chance."""
    return DEVIATIONS * math.sqrt(expected)


def samples_needed(share: float, tolerance: float) -> int:
    """The number of samples at which `share_tolerance` comes down to `tolerance`."""
    return math.ceil(share * (1 - share) * (DEVIATIONS / tolerance) ** 2)
