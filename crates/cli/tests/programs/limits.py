"""Prints how many threads a model has left behind, under two limits and then none."""

import os

from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

points, _ = make_blobs(20000, random_state=0)
before = len(os.listdir("/proc/self/task"))
for limit in (1, 3, None):
    with threadpool_limits(limit, user_api="openmp"):
        KMeans(8, n_init=1, random_state=0).fit(points)
    print(len(os.listdir("/proc/self/task")) - before + 1)
