"""The dataflow simulator: its speed and memory, and the cycles that its graphs take."""

PEERS = ()
SECTIONS = ("speed", "memory", "cases", "kernels")
