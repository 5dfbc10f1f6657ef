import layers

from trainables.api import Method


class Nearest(Method):
    search_space = {}
    wider_space = {"scaling": {"choices": ["none", "standard"]}}

    def scores(self, episodes):
        return -layers.squared_distances(episodes.query, episodes.class_means(episodes.support))
