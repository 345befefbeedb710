"""Folds solved from moments of the data, each with a bound on its error.

The sum of all rows' scores is replaced by its quadratic expansion in the displacement, so a fold
costs the same whatever ``n`` is. docs/methods.md derives the bound.

A *cell* is the set of rows that share one of the design's disjoint columns: a factor's level.
Leaving out a row moves its own cell much and the others little. So each cell is solved in the
common coordinates plus its own, and where it is too small for the expansion its own rows are
evaluated exactly.
"""

from dataclasses import dataclass

import numpy as np

from cvglm._common.arrays import TILE, Bools, Floats, Ints, chunks
from cvglm._common.runner import Runner
from cvglm._glm.linalg import gram, quadratic_forms, row_dots, row_norms
from cvglm._glm.shortcuts.anchor import Anchor
from cvglm._glm.shortcuts.downdate import Downdate
from cvglm._glm.shortcuts.newton import Rows, converge, sensitivity
from cvglm._glm.shortcuts.taylor import RANGE, expand
from cvglm._splits.partition import Partition

TOLERANCE = 2e-8  # on the bound, in units of a held-out predictor
_LARGEST_TENSORS = 5e7  # elements, over all cells


def are_worthwhile(anchor: Anchor, partition: Partition, fold_count: int) -> bool:
    """Whether moments cost less than one pass of batched Newton."""
    (p, n), common = anchor.Z.shape, len(anchor.Z) - anchor.cell_count
    fits_memory = (anchor.cell_count + 1) * common**3 / 2 < _LARGEST_TENSORS
    has_small_folds = partition.sizes.max() <= max(64, n // 2000)
    is_cheaper = (common + 4) ** 3 < fold_count * (p + 20) and fold_count * n > 100_000
    return bool(p and fits_memory and has_small_folds and is_cheaper)


@dataclass(frozen=True)
class _Cell:
    """Sums over a cell's rows. Its coordinates are the common ones, then its own if it has one."""

    rows: Ints | slice
    coordinates: Ints
    tensor: Floats  # (r, pairs): half the sum of u'' z (z ⊗ z), over pairs in the upper triangle
    near_bound: Floats  # (r, r): M, for the cell's own folds
    far_bound: Floats  # (common, common): M, for the other cells' folds


@dataclass(frozen=True)
class _Moments:
    anchor: Anchor
    partition: Partition
    second: Floats  # each row's u''
    radius: float  # the longest displacement for which the bound holds
    tensor: Floats  # over all rows, in the common coordinates
    far_bound: Floats
    cell_tensor: Floats  # (cells, pairs): how the cells' own coordinates follow the common ones


def solve_by_moments(
    anchor: Anchor, partition: Partition, folds: Ints, D: Floats, runner: Runner
) -> Bools:
    """Fill ``D``, and say which folds are certified. The rest get a start, or NaN.

    A column of ``D`` that is not NaN on entry is a start for that fold.
    """
    trains = anchor.weights > 0
    score = expand(
        lambda rows, eta: anchor.weights[rows] * anchor.family.score(anchor.y[rows], eta),
        anchor.eta,
        anchor.linear_range,
    )
    second, third = np.where(trains, score.second, 0), np.where(trains, score.third, 0)
    del score
    count, common = anchor.cell_count, len(anchor.Z) - anchor.cell_count
    if count:
        by_row = Partition(anchor.cell_of_row, count + 1)
        cell_rows: list[Ints | slice] = [by_row.rows(cell) for cell in range(count + 1)]
        by_fold = Partition(anchor.cell_of_row[partition.padded_rows(folds)[0][:, 0]], count + 1)
        places = [by_fold.rows(cell) for cell in range(count + 1)]
    else:
        cell_rows, places = [slice(None)], [np.argsort(partition.sizes[folds], kind="stable")]
    cells = [_sum_cell(anchor, second, third, rows, cell) for cell, rows in enumerate(cell_rows)]
    pairs = common * (common + 1) // 2
    moments = _Moments(
        anchor,
        partition,
        second,
        radius=RANGE / anchor.reach[trains].max(),
        tensor=np.sum([cell.tensor[:common, :pairs] for cell in cells], axis=0),
        far_bound=np.sum([cell.far_bound for cell in cells], axis=0),
        cell_tensor=np.reshape([cell.tensor[-1, :pairs] for cell in cells[:-1]], (count, pairs)),
    )
    size = 4096 // int(partition.sizes.max()) + 1
    blocks = [
        (cell, own[part])
        for cell, own in zip(cells, places, strict=True)
        for part in chunks(len(own), size)
    ]
    has_start = ~np.isnan(D[0])
    tasks = [
        (
            cell,
            folds[block],
            D[cell.coordinates[:, None], block] if has_start[block].any() else None,
        )
        for cell, block in blocks
    ]
    solved = np.zeros(len(folds), dtype=bool)
    answers = runner.map(_solve_block, moments, tasks, "Solving folds")
    for (_, block), answer in zip(blocks, answers, strict=True):
        D[:, block], solved[block] = answer
    return solved


def _pair_products(Z: Floats) -> Floats:
    """``Z[a] * Z[b]`` for ``a <= b``, ordered by ``b`` so that fewer coordinates are a prefix."""
    products = np.empty((len(Z) * (len(Z) + 1) // 2, Z.shape[1]))
    for b in range(len(Z)):
        np.multiply(Z[: b + 1], Z[b], out=products[b * (b + 1) // 2 : (b + 1) * (b + 2) // 2])
    return products


def _piece(r: int) -> int:
    return max(512, 4 * TILE // (r * r + 1))


def _apply(tensor: Floats, D: Floats) -> Floats:
    parts = [tensor @ _pair_products(D[:, part]) for part in chunks(D.shape[1], _piece(len(D)))]
    return np.concatenate(parts, axis=1)


def _local(anchor: Anchor, rows: Ints | slice, coordinates: Ints) -> Floats:
    return anchor.Z if isinstance(rows, slice) else anchor.Z[coordinates[:, None], rows]


def _sum_cell(
    anchor: Anchor, second: Floats, third: Floats, rows: Ints | slice, cell: int
) -> _Cell:
    common = len(anchor.Z) - anchor.cell_count
    coordinates = np.arange(anchor.cell_count, len(anchor.Z))
    has_own = cell < anchor.cell_count
    if has_own:
        coordinates = np.append(coordinates, cell)
    Z, second, third = _local(anchor, rows, coordinates), second[rows], third[rows]
    a, b = np.tril_indices(len(Z))
    tensor = np.zeros((len(Z), len(a)))
    for part in chunks(len(second), _piece(len(Z))):
        tensor += (Z[:, part] * second[part]) @ _pair_products(Z[:, part]).T
    tensor *= np.where(a == b, 0.5, 1.0)
    near_bound = far_bound = gram(Z.T, third * row_dots(Z.T, Z.T) / 6)
    if has_own:
        # Other cells' folds hold this cell's coordinate still, and that has a cost of its own.
        expected = anchor.family.derivatives(anchor.y[rows], anchor.eta[rows], observed=False)[1]
        # Any positive weights give a bound. These keep it tight where one curvature vanishes.
        firmness = np.fmax(anchor.weights[rows] * expected, np.abs(anchor.curvature[rows]))
        feedback = 3 * (firmness @ Z[-1] ** 2) * second**2 / (firmness + 1e-300)
        shared = Z[:common].T
        far_bound = gram(shared, (third + feedback) * row_dots(shared, shared) / 6)
    return _Cell(rows, coordinates, tensor, near_bound, far_bound)


def _solve_block(
    moments: _Moments, task: tuple[_Cell, Ints, Floats | None]
) -> tuple[Floats, Bools]:
    cell, folds, start = task
    anchor, common = moments.anchor, len(moments.tensor)
    rows, present = moments.partition.padded_rows(folds)
    downdate = Downdate(anchor, rows, present, cell.coordinates)
    far_tensor = moments.tensor - cell.tensor[:common, : moments.tensor.shape[1]]
    tensor = cell.tensor.copy()
    tensor[:common, : far_tensor.shape[1]] += far_tensor
    gradient = anchor.gradient[cell.coordinates, None]
    own_second = moments.second[downdate.rows] * downdate.present / 2
    scale = sensitivity(anchor, downdate) * downdate.amplification
    allowed = TOLERANCE * anchor.noise

    def expanded(D: Floats, which: Ints | slice) -> Floats:
        t = downdate.own_moves(D, which)
        own = downdate.score[:, which] + t * (
            t * own_second[:, which] - downdate.curvature[:, which]
        )
        return gradient - D + _apply(tensor, D) - downdate.spread(own, which)

    def far_error(D: Floats) -> Floats:
        if not anchor.cell_count:
            return np.zeros(len(folds))
        shared = D[:common].T
        length = row_norms(shared)
        share = np.minimum(
            1, row_norms(downdate.own[:common, 0].T) / row_norms(downdate.own[:, 0].T)
        )
        error = scale * share * length * quadratic_forms(shared, moments.far_bound - cell.far_bound)
        return np.where(length <= moments.radius, np.nan_to_num(error), np.inf)

    is_new = np.ones(len(folds), dtype=bool) if start is None else np.isnan(start[0])
    is_new &= row_norms(downdate.first_step.T) <= moments.radius
    D, solved = converge(anchor, downdate, expanded, is_new, start, passes=4)
    length = row_norms(D.T)
    error = scale * length * quadratic_forms(D.T, cell.near_bound) + far_error(D)
    solved &= (error <= allowed) & (length <= moments.radius)
    if start is None:
        start = np.full_like(D, np.nan)
    start = np.where(is_new & (length <= moments.radius), D, start)

    retry = ~solved & (far_error(D) <= allowed)
    if retry.any() and not isinstance(cell.rows, slice) and 4 * len(cell.rows) < len(anchor.y):
        Z = _local(anchor, cell.rows, cell.coordinates)
        near = Rows.select(anchor, moments.partition, cell.rows, Z)
        far_gradient = gradient - Z @ anchor.score[cell.rows, None]
        far_hessian = np.eye(len(Z)) - gram(Z.T, anchor.curvature[cell.rows])

        def exact_nearby(D: Floats, which: Ints | slice) -> Floats:
            residual = near.gradients(D, folds[which]) + far_gradient - far_hessian @ D
            residual[:common] += _apply(far_tensor, D[:common])
            return residual

        closer, converged = converge(anchor, downdate, exact_nearby, retry, start)
        start[:, converged] = closer[:, converged]
        solved |= converged & (far_error(closer) <= allowed)

    whole = np.empty((len(anchor.Z), len(folds)))
    whole[: anchor.cell_count] = (
        _apply(moments.cell_tensor, start[:common]) if anchor.cell_count else 0
    )
    whole[cell.coordinates] = start
    return whole, solved
