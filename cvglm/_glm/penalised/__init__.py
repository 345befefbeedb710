"""The lasso, ridge and elastic net, with glmnet's objective.

With the signs of the coefficients fixed the objective is smooth, so every solver here is Newton's
method, with a step that also settles the signs (``quadratic``). A fit is done when its optimality
conditions hold on all columns.

``single`` fits one set of training rows, whatever they are like. ``path`` carries many splits from
one lambda to the next, and leaves out any that it cannot certify.

Arrays that serve many fits have the fits first, unless a file says otherwise: coefficients are
(B, p). A *slope* is minus the derivative of the objective, without its absolute values.
"""
