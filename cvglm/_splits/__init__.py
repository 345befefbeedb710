"""Which rows train, and which are held out.

A ``Splitter`` is a rule, such as ten random folds. A ``Scheme`` binds it to the rows of the data,
and draws ``Splits``, which are all that the rest of the package sees.
"""
