"""The commonest separation: a level whose responses are all zero, or all successes."""

import numpy as np

from cvglm._common.arrays import Floats
from cvglm._glm.training import TrainingSet


def separated_levels(training: TrainingSet) -> Floats:
    """(p,): a direction that improves the rows of such levels for ever, and moves no other row.

    The design is coded. No row is pulled two ways, since each can escape in only one direction.
    """
    problem = training.problem
    direction, is_free = np.zeros(problem.X.shape[1]), problem.penalty == 0
    for block in problem.X.blocks:
        if not is_free[block.columns].all():
            continue
        signs = np.ones(len(problem.y)) if block.values is None else np.sign(block.values)
        sizes, pulls = (
            np.bincount(block.codes, own, block.width + 1)
            for own in (np.abs(signs), signs * training.escape_directions)
        )
        headings = np.sign(pulls) * (np.abs(pulls) == sizes)
        direction[block.columns] += headings[:-1]
        if block.values is None and problem.intercept is not None:
            # The reference level's dummy is the intercept, less those of all the other levels.
            direction[problem.intercept] += headings[-1]
            direction[block.columns] -= headings[-1]
    return direction
