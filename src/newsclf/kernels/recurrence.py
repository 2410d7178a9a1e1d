"""GRU and LSTM steps over unpadded sequences, with torch's gate order and equations.

`inputs` [rows, gates x units] holds each distinct vector's input projection, and `index` gives each position's row.
`groups` [group, 4, (first position, length)] lists sequences of like length that step together, longest first, so that
each load of the weights serves four. `direction` is 1 or -1. `units` is a multiple of LANES.
"""

from typing import Any

import numpy as np
from numba import prange

from newsclf.kernels.jit import inlined, kernel, threaded
from newsclf.kernels.simd import LANES, filled, if_greater, load, store

GROUP = 4
SAVED = 5  # blocks of `units` numbers that a step keeps for the backward pass


@inlined
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction, cut at the ninth power; within 1e-5 on the range that it is clamped to."""
    x = if_greater(x, 6.3, 6.3, x)
    x = if_greater(0 - x, 6.3, -6.3, x)
    square = x * x
    above = (((square + 990) * square + 135135) * square + 4729725) * square + 34459425
    below = (((45 * square + 13860) * square + 945945) * square + 16216200) * square + 34459425
    return x * above / below


@inlined
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@kernel
def _add_product(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    """result += left @ right, for GROUP rows."""
    inner, size = right.shape
    for column in range(0, size, LANES):
        a, b = load(result, column), load(result, size + column)
        c, d = load(result, 2 * size + column), load(result, 3 * size + column)
        for step in range(inner):
            weights = load(right, step * size + column)
            a, b = a + weights * left[0, step], b + weights * left[1, step]
            c, d = c + weights * left[2, step], d + weights * left[3, step]
        store(result, column, a)
        store(result, size + column, b)
        store(result, 2 * size + column, c)
        store(result, 3 * size + column, d)


@kernel
def _gru_step(given: np.ndarray, hidden: np.ndarray, state: np.ndarray, saved: np.ndarray) -> None:
    units = len(state)
    for at in range(0, units, LANES):
        reset = _sigmoid(load(given, at) + load(hidden, at))
        update = _sigmoid(load(given, units + at) + load(hidden, units + at))
        recalled, previous = load(hidden, 2 * units + at), load(state, at)
        new = _tanh(load(given, 2 * units + at) + reset * recalled)
        store(state, at, new + update * (previous - new))
        for block, value in enumerate((reset, update, new, recalled, previous)):
            store(saved, block * units + at, value)


@kernel
def _gru_step_back(saved: np.ndarray, d_state: np.ndarray, d_given: np.ndarray, d_hidden: np.ndarray) -> None:
    units = len(d_state)
    for at in range(0, units, LANES):
        reset, update, new = load(saved, at), load(saved, units + at), load(saved, 2 * units + at)
        d_output = load(d_state, at)
        d_new = d_output * (1 - update) * (1 - new * new)
        d_reset = d_new * load(saved, 3 * units + at) * reset * (1 - reset)
        d_update = d_output * (load(saved, 4 * units + at) - new) * update * (1 - update)
        for block, value in enumerate((d_reset, d_update, d_new)):
            store(d_given, block * units + at, value)
            store(d_hidden, block * units + at, value * reset if block == 2 else value)
        store(d_state, at, d_output * update)


@kernel
def _lstm_step(given: np.ndarray, hidden: np.ndarray, state: np.ndarray, cell: np.ndarray, saved: np.ndarray) -> None:
    units = len(state)
    for at in range(0, units, LANES):
        write = _sigmoid(load(given, at) + load(hidden, at))
        keep = _sigmoid(load(given, units + at) + load(hidden, units + at))
        new = _tanh(load(given, 2 * units + at) + load(hidden, 2 * units + at))
        show = _sigmoid(load(given, 3 * units + at) + load(hidden, 3 * units + at))
        previous = load(cell, at)
        memory = keep * previous + write * new
        store(cell, at, memory)
        store(state, at, show * _tanh(memory))
        for block, value in enumerate((write, keep, new, show, previous)):
            store(saved, block * units + at, value)


@kernel
def _lstm_step_back(saved: np.ndarray, d_state: np.ndarray, d_cell: np.ndarray, d_gates: np.ndarray) -> None:
    units = len(d_state)
    for at in range(0, units, LANES):
        write, keep, new = load(saved, at), load(saved, units + at), load(saved, 2 * units + at)
        show, previous, d_output = load(saved, 3 * units + at), load(saved, 4 * units + at), load(d_state, at)
        squashed = _tanh(keep * previous + write * new)
        d_memory = load(d_cell, at) + d_output * show * (1 - squashed * squashed)
        store(d_gates, at, d_memory * new * write * (1 - write))
        store(d_gates, units + at, d_memory * previous * keep * (1 - keep))
        store(d_gates, 2 * units + at, d_memory * write * (1 - new * new))
        store(d_gates, 3 * units + at, d_output * squashed * show * (1 - show))
        store(d_cell, at, d_memory * keep)
        store(d_state, at, filled(d_state, 0))


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(0, len(source), LANES):
        store(target, at, load(source, at))


@kernel
def _forward_group(
    inputs: np.ndarray,
    index: np.ndarray,
    group: np.ndarray,
    direction: int,
    weights: np.ndarray,
    bias: np.ndarray,
    results: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    states, previous, saved = results
    units, gates = weights.shape
    state, cell = np.zeros((GROUP, units), np.float32), np.zeros((GROUP, units), np.float32)
    hidden = np.empty((GROUP, gates), np.float32)
    for step in range(group[0, 1]):
        for member in range(GROUP):
            _copy(bias, hidden[member])
        _add_product(state, weights, hidden)
        for member in range(GROUP):
            if step < group[member, 1]:
                at = group[member, 0] + direction * step
                _copy(state[member], previous[at])
                if gates == 3 * units:
                    _gru_step(inputs[index[at]], hidden[member], state[member], saved[at])
                else:
                    _lstm_step(inputs[index[at]], hidden[member], state[member], cell[member], saved[at])
                _copy(state[member], states[at])


@threaded
def run_forward(
    inputs: np.ndarray, index: np.ndarray, groups: np.ndarray, direction: int, weights: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each position's state, the state before it, and its saved gates. `weights` is [units, gates x units]."""
    units = len(weights)
    states, previous = np.empty((len(index), units), np.float32), np.empty((len(index), units), np.float32)
    saved = np.empty((len(index), SAVED * units), np.float32)
    for group in prange(len(groups)):
        _forward_group(inputs, index, groups[group], direction, weights, bias, (states, previous, saved))
    return states, previous, saved


@kernel
def _backward_group(
    d_states: np.ndarray,
    saved: np.ndarray,
    group: np.ndarray,
    direction: int,
    weights: np.ndarray,
    results: tuple[np.ndarray, np.ndarray],
) -> None:
    d_given, d_hidden = results
    gates, units = weights.shape
    d_state, d_cell = np.zeros((GROUP, units), np.float32), np.zeros((GROUP, units), np.float32)
    d_gates = np.zeros((GROUP, gates), np.float32)
    for step in range(group[0, 1] - 1, -1, -1):
        for member in range(GROUP):
            if step < group[member, 1]:
                at = group[member, 0] + direction * step
                for unit in range(0, units, LANES):
                    total = load(d_state, member * units + unit) + load(d_states, at * units + unit)
                    # A fading gradient would reach the denormal range, where arithmetic is many times slower.
                    store(d_state, member * units + unit, (total + 1e-20) - 1e-20)
                    store(d_cell, member * units + unit, (load(d_cell, member * units + unit) + 1e-20) - 1e-20)
                if gates == 3 * units:
                    _gru_step_back(saved[at], d_state[member], d_given[at], d_gates[member])
                else:
                    _lstm_step_back(saved[at], d_state[member], d_cell[member], d_gates[member])
                _copy(d_gates[member], d_hidden[at])
        _add_product(d_gates, weights, d_state)


@threaded
def run_backward(
    d_states: np.ndarray, saved: np.ndarray, groups: np.ndarray, direction: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each position's gradient for its input projection and its hidden one. `weights` is [gates x units, units]."""
    gates, units = weights.shape
    d_hidden = np.empty((len(saved), gates), np.float32)
    d_given = np.empty((len(saved), gates), np.float32) if gates == 3 * units else d_hidden
    for group in prange(len(groups)):
        _backward_group(d_states, saved, groups[group], direction, weights, (d_given, d_hidden))
    return d_given, d_hidden
