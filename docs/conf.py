"""The site: these pages, and a reference made from the docstrings. `make docs` builds it."""

import qso_dask

project, release = "qso-dask", qso_dask.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints, autodoc_member_order = "none", "bysource"
autodoc_default_options = {"members": True, "exclude-members": "model_config, model_post_init"}
napoleon_use_ivar, napoleon_use_rtype = True, False
