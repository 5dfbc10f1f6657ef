def squared_distances(query, prototypes):
    return (query[:, :, None] - prototypes[:, None]).square().sum(-1)
