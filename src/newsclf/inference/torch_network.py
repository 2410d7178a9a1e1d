"""Scoring with the recurrent and stacked networks, which do not fold into tables."""

import threading

import numpy as np
import torch

from newsclf.inference.compiled import Part
from newsclf.models.parts import Network
from newsclf.packed.sequences import score_texts
from newsclf.saved.config import NetworkSettings
from newsclf.saved.folder import Folder
from newsclf.text.ragged import Ragged

ONE_AT_A_TIME = threading.Lock()  # these kernels use all the cores already, and numba's pool may not be shared


def network_part(folder: Folder, settings: NetworkSettings, vocab_size: int) -> Part:
    labels = len(folder.config.schema.labels)
    with torch.device("meta"):  # shapes only: sizes in the config take no memory until the weights confirm them
        network = Network(dict(settings), vocab_size, labels)
    weights = {name: folder.array(f"network.{name}", *blank.shape) for name, blank in network.state_dict().items()}
    network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()}, assign=True)
    network.eval()

    def add_network(texts: Ragged, tokens: Ragged, scores: np.ndarray) -> None:
        with ONE_AT_A_TIME:
            scores += score_texts(network, tokens)

    return Part([add_network], np.zeros(labels, np.float32))
