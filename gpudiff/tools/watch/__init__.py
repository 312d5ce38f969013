"""Running again at each save.

Each run gets a process and workers of its own, so nothing that an earlier run read or compiled can reach it, and it
can be stopped by a kill. They start beforehand, and wait with the drivers and libraries loaded.
"""
