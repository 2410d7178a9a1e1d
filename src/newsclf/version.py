"""The one place that names the version. A Space has a copy of the package, and no installed metadata."""

__version__ = "0.2.0"
