"""Where results go. A result appears whole or not at all, and nothing is replaced unasked."""

from newsclf.outputs.paths import check_file, check_folder, new_path, writing_file

__all__ = ["check_file", "check_folder", "new_path", "writing_file"]
