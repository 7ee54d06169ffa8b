"""Fits models whose loops use OpenMP, and prints what they found."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import NearestNeighbors

points, _ = make_blobs(20000, centers=8, random_state=0)
clusters = KMeans(8, n_init=2, random_state=0).fit(points)
print(np.bincount(clusters.labels_), clusters.cluster_centers_.round(6))
print(NearestNeighbors(algorithm="brute").fit(points).kneighbors(points[:2000])[1].sum(axis=0))
features, labels = make_classification(5000, random_state=0)
trees = HistGradientBoostingClassifier(max_iter=30, random_state=0).fit(features, labels)
print(trees.predict_proba(features[:20]).round(9))
