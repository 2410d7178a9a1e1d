"""The plain models' own weights and layers, run on packed sequences: no padding, on a CPU."""
