"""Small folds solved from moments of the data, each with a bound on its error.

The sum of all rows' scores is replaced by its quadratic expansion in the displacement, so a fold
costs the same whatever ``n`` is. docs/methods.md derives the bound.

A *cell* is the set of rows that share one of the design's disjoint columns: a factor's level.
Leaving out a row moves its own cell much and the others little. So each cell is solved in the
common coordinates plus its own, and where it is too small for the expansion its own rows are
evaluated exactly.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks, places_by_class
from cvglm._common.threads import over_rows
from cvglm._common.workers import Stage, Workers
from cvglm._glm.linalg import gram, quadratic_forms, row_dots, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.blocks import small_blocks
from cvglm._glm.shortcuts.monomials import monomial_count, multiplicities, pair_products
from cvglm._glm.shortcuts.newton import converge
from cvglm._glm.shortcuts.outlying import OutlyingRows
from cvglm._glm.shortcuts.passes import ExactRows
from cvglm._glm.shortcuts.taylor import BOUND_TOLERANCE, RANGE, HigherTerms, expand_scores
from cvglm._glm.shortcuts.variants import downdate_of
from cvglm._splits.splits import Splits

_LARGEST_TENSORS = 5e7  # elements, over all cells
_PASSES = 4  # a fold that needs more has moved too far for the bound anyway
_PASSES_WITH_OUTLYING = 20  # but those rows may move far, which slows every fold


def leave_out_few(splits: Splits, which: Ints) -> Bools:
    """The splits that move the fit little enough for the bound to have a chance."""
    return splits.left_out_sizes[which] <= max(64, splits.n // 2000)


def are_worthwhile(anchor: Anchor, count: int) -> bool:
    """Whether moments cost less than one pass of batched Newton over ``count`` splits."""
    (p, n), common = anchor.Z.shape, len(anchor.Z) - anchor.cell_count
    fits_memory = (anchor.cell_count + 1) * common**3 / 2 < _LARGEST_TENSORS
    is_cheaper = (common + 4) ** 3 < count * (p + 20) and count * n > 100_000
    return bool(p and fits_memory and is_cheaper)


@dataclass(frozen=True)
class _Cell:
    """Sums over a cell's rows, in ``r`` coordinates: the common ones, then its own if any."""

    rows: Ints | slice
    coordinates: Ints
    tensor: Floats  # (r, pairs): times a displacement's pair products, the quadratic term
    near_bound: Floats  # (r, r): the bound's matrix, for the folds inside this cell
    far_bound: Floats  # (common, common): the same for the folds in other cells


@dataclass(frozen=True)
class _Moments:
    anchor: Anchor
    splits: Splits
    quadratic: Floats  # (n,): the quadratic coefficient of each row's score
    radius: float  # the longest displacement for which the bound holds
    tensor: Floats  # over all rows, in the common coordinates
    far_bound: Floats
    cell_tensor: Floats  # (cells, pairs): how the cells' own coordinates follow the common ones
    outlying: OutlyingRows | None


def solve_by_moments(
    anchor: Anchor,
    splits: Splits,
    which: Ints,
    tried: Ints,
    D: Floats,
    workers: Workers,
    outlying: OutlyingRows | None = None,
) -> Bools:
    """Fill ``D`` at the places ``tried``, and say which are certified. Others get a start, or NaN.

    A column of ``D`` that is not NaN on entry is a start for that split. The ``outlying`` rows are
    not expanded, which needs an anchor with no cells.
    """
    count, common = anchor.cell_count, len(anchor.Z) - anchor.cell_count
    if count:  # only under leave-one-out, so each split lies in one cell
        cell_rows: list[Ints | slice] = [*places_by_class(anchor.cell_of_row, count + 1)]
        places = places_by_class(anchor.cell_of_row[splits.entries_of(which[tried])], count + 1)
        places = [tried[own] for own in places]
    else:
        cell_rows, places = [slice(None)], [tried]
    expansion, is_expanded = expand_scores(anchor, degree=2), anchor.weights > 0
    if outlying is not None:
        is_expanded[outlying.rows] = False
        expansion.coefficients[2][outlying.rows] = expansion.remainder[outlying.rows] = 0
    cells = [_sum_cell(anchor, expansion, rows, cell) for cell, rows in enumerate(cell_rows)]
    pairs = monomial_count(common, 2)
    moments = _Moments(
        anchor,
        splits,
        quadratic=expansion.coefficients[2],
        radius=RANGE / anchor.sensitivity.max(where=is_expanded, initial=0.0),
        tensor=np.sum([cell.tensor[:common, :pairs] for cell in cells], axis=0),
        far_bound=np.sum([cell.far_bound for cell in cells], axis=0),
        cell_tensor=np.reshape([cell.tensor[-1, :pairs] for cell in cells[:-1]], (count, pairs)),
        outlying=outlying,
    )
    del expansion
    blocks = [
        (cell, block)
        for cell, own in zip(cells, places, strict=True)
        for block in small_blocks(anchor, own, splits.left_out_sizes[which[own]])
    ]
    has_start = ~np.isnan(D[0])
    tasks = [
        (
            cell,
            which[block],
            D[cell.coordinates[:, None], block] if has_start[block].any() else None,
        )
        for cell, block in blocks
    ]
    solved = np.zeros(len(which), dtype=bool)
    answers = workers.map(_solve_block, moments, tasks, Stage.MOMENTS)
    for (_, block), answer in zip(blocks, answers, strict=True):
        D[:, block], solved[block] = answer
    return solved


def _columns_at_once(r: int) -> int:
    """As many as keep their pair products in the cache."""
    return max(512, 4 * TILE // (r * r + 1))


def _quadratic_term(tensor: Floats, D: Floats) -> Floats:
    parts = chunks(D.shape[1], _columns_at_once(len(D)))
    return np.concatenate([tensor @ pair_products(D[:, part]) for part in parts], axis=1)


def _in_coordinates(anchor: Anchor, rows: Ints | slice, coordinates: Ints) -> Floats:
    return anchor.Z if isinstance(rows, slice) else anchor.Z[coordinates[:, None], rows]


def _sum_cell(anchor: Anchor, expansion: HigherTerms, rows: Ints | slice, cell: int) -> _Cell:
    common = len(anchor.Z) - anchor.cell_count
    coordinates = np.arange(anchor.cell_count, len(anchor.Z))
    has_own = cell < anchor.cell_count
    if has_own:
        coordinates = np.append(coordinates, cell)
    Z = _in_coordinates(anchor, rows, coordinates)
    quadratic, remainder = expansion.coefficients[2][rows], expansion.remainder[rows]
    zeros = np.zeros((len(Z), monomial_count(len(Z), 2)))

    def of_rows(rows: slice) -> Floats:
        own, weighted = Z[:, rows], Z[:, rows] * quadratic[rows]
        parts = chunks(own.shape[1], _columns_at_once(len(Z)))
        return sum((weighted[:, part] @ pair_products(own[:, part]).T for part in parts), zeros)

    tensor = sum(over_rows(of_rows, len(quadratic)), zeros)
    tensor *= multiplicities(len(Z), 2)
    near_bound = far_bound = gram(Z.T, remainder * anchor.squared_norms[rows])
    if has_own:
        # A fold in another cell moves this cell's coordinate at second order, but we hold it still.
        # The bound on that error takes any positive weights, and these keep it tight where the
        # observed or the expected curvature vanishes.
        expected = anchor.family.derivatives(anchor.y[rows], anchor.eta[rows], observed=False)[1]
        working_weights = np.fmax(anchor.weights[rows] * expected, np.abs(anchor.curvature[rows]))
        held_still = 2 * (working_weights @ Z[-1] ** 2) * quadratic**2 / (working_weights + 1e-300)
        shared = Z[:common].T
        far_bound = gram(shared, (remainder + held_still) * row_dots(shared, shared))
    return _Cell(rows, coordinates, tensor, near_bound, far_bound)


def _solve_block(
    moments: _Moments, task: tuple[_Cell, Ints, Floats | None]
) -> tuple[Floats, Bools]:
    cell, which, start = task
    anchor, common = moments.anchor, len(moments.tensor)
    downdate = downdate_of(anchor, moments.splits, which, cell.coordinates)
    far_tensor = moments.tensor - cell.tensor[:common, : moments.tensor.shape[1]]
    tensor = cell.tensor.copy()
    tensor[:common, : far_tensor.shape[1]] += far_tensor
    gradient = anchor.gradient[cell.coordinates, None]
    own_quadratic = moments.quadratic[downdate.rows] * downdate.shares
    error_scale = downdate.sensitivity * downdate.amplification
    allowed = BOUND_TOLERANCE * anchor.residual_size
    if (outlying := moments.outlying) is not None:
        outlying_counts = outlying.counts(downdate.rows.T, downdate.shares.T)

    def expanded(D: Floats, places: Ints | slice) -> Floats:
        """Newton's step on the expansion over all rows, less that of the left-out rows."""
        moves = downdate.own_moves(D, places)
        slopes = moves * own_quadratic[:, places] - downdate.curvature[:, places]
        own = downdate.sum_own(downdate.score[:, places] + moves * slopes, places)
        total = gradient - D + _quadratic_term(tensor, D) - own
        if outlying is not None:
            total += outlying.higher_terms(D, outlying_counts[places])
        return downdate.step(total, D, places)

    def far_error(D: Floats) -> Floats:
        """The bound on what expanding the other cells' rows does to a held-out predictor."""
        if not anchor.cell_count:
            return np.zeros(len(which))
        shared, own = D[:common].T, downdate.own[:, 0].T
        length = row_norms(shared)
        share = np.minimum(1, row_norms(own[:, :common]) / row_norms(own))
        form = quadratic_forms(shared, moments.far_bound - cell.far_bound)
        error = np.nan_to_num(error_scale * share * length * form)
        return np.where(length <= moments.radius, error, np.inf)

    is_new = np.ones(len(which), dtype=bool) if start is None else np.isnan(start[0])
    is_new &= row_norms(downdate.first_step.T) <= moments.radius  # saves hopeless passes
    passes = _PASSES if outlying is None else _PASSES_WITH_OUTLYING
    D, solved = converge(anchor, downdate, expanded, is_new, start, passes=passes)
    length = row_norms(D.T)
    is_in_range = is_new & (length <= moments.radius)
    error = error_scale * length * quadratic_forms(D.T, cell.near_bound) + far_error(D)
    solved &= (error <= allowed) & is_in_range
    start = np.where(is_in_range, D, np.nan if start is None else start)

    retry = ~solved & (far_error(D) <= allowed)
    if retry.any() and not isinstance(cell.rows, slice) and 4 * len(cell.rows) < len(anchor.y):
        Z = _in_coordinates(anchor, cell.rows, cell.coordinates)
        near = ExactRows.select(anchor, cell.rows, Z)
        far_gradient = gradient - Z @ anchor.score[cell.rows, None]
        far_hessian = np.eye(len(Z)) - gram(Z.T, anchor.curvature[cell.rows])

        def exact_in_cell(D: Floats, places: Ints | slice) -> Floats:
            total = near.gradients(D, near.counts(moments.splits, which[places]))
            total += far_gradient - far_hessian @ D
            total[:common] += _quadratic_term(far_tensor, D[:common])
            return downdate.step(total, D, places)

        closer, converged = converge(anchor, downdate, exact_in_cell, retry, start)
        start[:, converged] = closer[:, converged]
        solved |= converged & (far_error(closer) <= allowed)

    whole = np.empty((len(anchor.Z), len(which)))
    if anchor.cell_count:
        whole[: anchor.cell_count] = _quadratic_term(moments.cell_tensor, start[:common])
    whole[cell.coordinates] = start
    return whole, solved
