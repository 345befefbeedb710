"""Builds the manual and the API reference into a site: ``sphinx-build -W docs site``."""

import cvglm

project, release = "cvglm", cvglm.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False

# The pages are also read as they stand, so they use only the Markdown that GitHub renders.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

napoleon_use_ivar = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings say in words what each argument takes
