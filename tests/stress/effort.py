"""How hard the stress tests try. The defaults are the quick form; `run` sets the long one."""

import os
import random

SEED = os.environ.get("CONVOFS_STRESS_SEED", "1")
POINTS = int(os.environ.get("CONVOFS_STRESS_POINTS", 1))  # for each format and operation
STEPS = int(os.environ.get("CONVOFS_STRESS_STEPS", 12))  # for each format
SECONDS = float(os.environ.get("CONVOFS_STRESS_SECONDS", 4))  # of everything at once


def chance(*subject: object) -> random.Random:
    """The same choices whenever the seed and the subject are the same."""
    return random.Random(repr((SEED, subject)))
