"""The numerical tolerances of a single fit, each with its reason.

A *move* is the largest change that a step makes to any row's linear predictor, as a multiple of
that row's ``Family.linear_range``. It does not depend on the scale of the columns or the response.
"""

# The columns. A condition number is that of the design, and the Gram matrix has its square.

# Up to this condition the normal equations keep twelve digits, so the columns are used as given.
WELL_CONDITIONED = 100.0
# Up to this condition the Gram matrix keeps six digits, which is enough to tell its rank.
GRAM_REVEALS_RANK = 1e5
# Weights that differ by more than this ratio spoil the condition, so the basis allows for them.
UNEQUAL_WEIGHTS = 1e4
# A column is aliased if the others reproduce it to this relative error, some hundreds of roundings.
ALIASED = 1e-13
# A row is off the training rows' span beyond this relative distance. The null space is known only
# to rounding times the condition, so a smaller distance may be its own error.
OFF_THE_SPAN = 1e-9
# A column whose values are beyond this size, or below its reciprocal, is rescaled before squaring.
EXTREME_SIZE = 1e50
# Coded columns are used as given up to this condition, since orthogonalising makes them dense. The
# normal equations then keep nine digits, and each further step of a fit restores the rest.
CODED_CONDITION = 3e3
# A dummy is aliased if the others leave less than this share of its sum of squares. Otherwise they
# leave about one row's worth or more.
DUMMY_ROUNDING = 1e-12

# Newton's method.

# A fit has converged when the move still to come is below this: a thousandth of the accuracy that
# is promised, since a held-out row may be more sensitive than any training row.
CONVERGED_MOVE = 1e-10
# Under quadratic convergence, the next move is at most this many times the square of the last.
QUADRATIC_FACTOR = 100.0
# A move below this keeps every mean valid, and what it gains may be lost in the deviance's
# rounding. So it is taken unchecked, and if such moves stop shrinking, only rounding is left.
SHORT_MOVE = 1e-4
# No step moves a predictor further than this, or than its own size. Where the curvature is almost
# zero, Newton's step is long enough to throw rows into the other tail, where it is zero too.
LONGEST_MOVE = 10.0
# On many rows a Hessian is reused until the moves add up to this. Each step still gains a digit.
STALE_HESSIAN_MOVE = 0.02
# A row on its way down an exponential advances by 1 an iteration, and its span ends at -200.
MOST_ITERATIONS = 200
# An eigenvalue below this, at unit diagonal, is rounding, and is raised to it.
LEAST_EIGENVALUE = 1e-15

# Starting points.

# R's first iterate is wild at this many times the deviance of a constant. That happens when an
# outlier starts far up an exponential, and Newton's method would be slow to bring it down.
WILD_DEVIANCE = 100.0
# Another fit is no guide if it has this many times the deviance that it is compared with.
POOR_START = 2.0
# On fewer rows, a likelihood that is not concave often has more than one maximum.
ROWS_FOR_ONE_MAXIMUM = 100
# On more rows, two fits within this move are at the same maximum: the likelihood is near quadratic.
SAME_MAXIMUM_MOVE = 0.5
# From this many rows a Hessian costs much more than a score, and a sample this large is a guide.
MANY_ROWS = 20_000

# Fisher scoring.

# The defaults of R's glm.control(). Under complete separation they decide the answer.
R_ITERATIONS = 25
R_EPSILON = 1e-8
# R treats a logit beyond this size as if its probability were at the limit.
R_LOGIT_THRESHOLD = 30.0
# Below this move the maximum is finite and near, and Newton's method reaches it sooner.
HANDOVER_MOVE = 0.01

# Separation.

# Separated rows never settle, so separation is looked for only while the move is above this.
UNSETTLED_MOVE = 1e-3
# A change in a predictor counts as none below this share of the largest change, or of its terms.
NEGLIGIBLE_SHARE = 1e-6
# A mean this near to the end of its range is saturated. Its row may be separated without the steps
# showing it, since beside rows of large weight its curvature is lost in rounding.
SATURATED = 1e-8

# Maxima at the edge of the valid means. Distances are relative to the usual one.

# Newton's method gives up this near to the edge, where its steps are nearly all cut short.
STUCK_AT_EDGE = 1e-11
# A maximum is reported as on the boundary this near to it. Where the likelihood is flat at the
# edge, a barrier keeps a row off by the square root of its weight.
ON_BOUNDARY = 1e-5
# The weights of the log barrier, over the mean deviance. The last one leaves an error of its size.
BARRIER_WEIGHTS = tuple(10.0**-power for power in range(2, 13))
# Rounding may end the approach early. The answer at this weight is still accurate enough.
ACCURATE_BARRIER = 1e-8

# The negative binomial's dispersion, alpha. Its scale is ``alpha + 1 / max(y)``.

# The ratio between the scales of neighbouring alphas at which the profile likelihood is evaluated.
# A row's log density changes shape over a ratio of about ten, so maxima are seldom any closer.
ALPHA_GRID_RATIO = 3.0
# They can be where the coefficients change quickly with alpha. That shows as a peak which keeps
# less than this share of its curvature at fixed coefficients. A finer grid is then laid around it.
FLAT_PROFILE = 0.5
FINE_GRID_SIZE = 60
# The error allowed in alpha, over its scale. The score is known no better than the coefficients.
ALPHA_TOLERANCE = 1e-10
