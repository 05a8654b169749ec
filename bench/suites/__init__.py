"""One package for each suite.

A suite names its `PEERS` and its `SECTIONS`. Each section is a module with `measure(run)`.
"""
