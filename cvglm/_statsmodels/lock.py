"""Lets one thread at a time convert between statsmodels' objects and ours.

The conversion builds pandas tables, and pandas swaps the process's warning filters while it does.
Two threads that overlap there leave one of pandas' filters in place for good.
"""

import threading

CONVERSION = threading.RLock()
