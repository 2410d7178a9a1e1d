"""The models in plain torch.

Every file here is copied into each saved folder as its remote code, so it may import only its siblings (relatively),
torch and transformers.
"""

import transformers  # noqa: F401  (its import hook loads these modules, so it must not fire while one is half loaded)
