"""The one loop, which validates any procedure on any splits by any metric, and what it says."""
