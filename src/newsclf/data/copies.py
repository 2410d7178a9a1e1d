"""Finding the copies of a text: repeats, reposts, wire copy and quoted replies."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.cores import on_all_cores
from newsclf.data.spill import Spool, buffers
from newsclf.kernels.minhash import BINS, EMPTY, join_near_copies, sketch_texts

BLOCK_ROWS, BLOCKS_AT_A_TIME = 4096, 8
# What a repost adds: "Re:", "Fwd:" or "RT @name:" in front, and markup.
WRAPPING = r"^\s*(?:(?:\pL{2,3}|rt @\w+)\s*:\s+)+|</?[a-z][a-z0-9]*(?:\s+[\w-]+=[^<>]*|\s*/)?>|&(?:nbsp|amp|quot|#39);"
# Texts that fill in one template are near each other too, but they are many, or their labels differ.
MOST_VERSIONS, MOST_MIXED_VERSIONS, AGREEMENT = 50, 4, 0.75


def group_copies(texts: Iterable[pa.Array], classes: np.ndarray | None = None) -> np.ndarray:
    """A number for each text of the arrays in turn, which its copies share. Time and memory are linear.

    Texts with the same words, whatever their case, spacing, punctuation and wrapping, are copies. So are longer
    texts of which one is nearly all in the other. `classes` has a number for each row's label.
    """
    sketches, digests = _sketched(texts)
    _, first_rows, version_of_row = np.unique(digests, return_index=True, return_inverse=True)
    roots = first_rows[version_of_row]
    join_near_copies(sketches, np.empty((2 * len(roots) + 1, 2), np.uint32), roots)
    families = roots[first_rows]  # of each version
    versions = np.bincount(families, minlength=len(roots))
    is_template = versions > MOST_VERSIONS
    if classes is not None:
        width = classes.max() + 1
        pairs, counts = np.unique(families * width + classes[first_rows], return_counts=True)
        agreeing = np.zeros_like(versions)
        np.maximum.at(agreeing, pairs // width, counts)
        is_template |= (versions > MOST_MIXED_VERSIONS) & (agreeing < AGREEMENT * versions)
    groups = np.where(is_template[roots], len(roots) + version_of_row, roots)
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def _sketched(texts: Iterable[pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    blocks = (part[start : start + BLOCK_ROWS] for part in texts for start in range(0, len(part), BLOCK_ROWS))
    sketches, digests = Spool(), []
    while some := list(islice(blocks, BLOCKS_AT_A_TIME)):
        for sketch, digest in on_all_cores(_sketch, some):
            sketches.add(sketch.ravel())
            digests.append(digest)
    return sketches.array().reshape(-1, BINS), np.concatenate(digests)


def _sketch(block: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    bare = pc.replace_substring_regex(pc.utf8_lower(block), WRAPPING, " ")
    sketches, digests = np.full((len(block), BINS), EMPTY, np.uint32), np.empty(len(block), np.uint64)
    sketch_texts(*buffers(bare), sketches, digests)
    for row in np.flatnonzero(digests == 0).tolist():  # ":)" is no copy of ":("
        digests[row] = int.from_bytes(block[row].as_py().strip().encode()[:8])
    return sketches, digests
