"""Lets one thread at a time convert the objects of pandas or statsmodels.

pandas swaps the process's warning filters while it converts some columns. Two threads that overlap
there leave one of pandas' filters in place for good.
"""

import threading

CONVERSION = threading.RLock()
