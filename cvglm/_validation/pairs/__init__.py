"""The leave-pair-out AUC of a procedure: each pair is ranked by the fit without its two rows."""
