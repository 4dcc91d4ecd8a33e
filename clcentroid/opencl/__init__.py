"""The only code that talks to OpenCL. It sees arrays, never tables or models.

Two engines train on a device. Each has a family of kernels, in the folder of its name in kernels/.

    pso/        particle swarms. A particle's fitness is the weight of the rows whose nearest
                centroid has the wrong class: a matrix product followed by minima. The product is
                never stored, as a tile of it lives in registers. `swarm` is the way in.
    gradient/   gradient descent on prototypes and their distance.

A third, scoring/, predicts large batches with a trained model. `choice` says when.

runtime/ serves all. `selection.open_device(wanted, family)` is the way in, and hands over thus:

    discovery   lists the devices, with those of the `drivers` that the loader would miss
    checks      has a child process, `trial`, solve the family's known problem in each of the
                `plans` until one passes. It remembers that, and `caches` keeps the builds intact
    context     holds the queue, builds the `programs` of the `families`, and launches kernels

Results do not depend on the shape or the batch, nor on the device if its check is exact. Random
numbers are keyed by what they are for, sums have a fixed order, errors are integers, and ties go
to the lowest index.
"""
