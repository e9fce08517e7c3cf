"""cluster-audit: what the clusters are, whether they are real, and what drives them."""

import lazy_loader

__version__ = "0.1.0"
# The names in __init__.pyi are loaded on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
