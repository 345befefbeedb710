"""Arrays in, fold fits out. Solvers know neither pandas nor formulas, and report by status."""
