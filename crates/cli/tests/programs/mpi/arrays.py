"""Buffers, objects and threads through mpi4py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size

total = np.empty(1000)
world.Allreduce(np.arange(1000.0) * (rank + 1), total)
assert (total == np.arange(1000.0) * size * (size + 1) / 2).all()
assert world.allgather({"rank": rank}) == [{"rank": other} for other in range(size)]

with ThreadPoolExecutor() as pool:
    received = pool.submit(world.recv, source=(rank - 1) % size)
    world.ssend([rank], dest=(rank + 1) % size)
    assert received.result() == [(rank - 1) % size]

try:
    MPI.Open_port()
except MPI.Exception as error:
    assert "MPI_Open_port" in str(error)
    if rank == 0:
        print("ok")
