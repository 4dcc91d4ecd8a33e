"""The only code that talks to OpenCL. It sees arrays, never tables or models.

What is computed: for each particle of each swarm, the weight of the rows whose nearest centroid
has the wrong class. That is a matrix product followed by minima, and the product is never stored:
a tile of it lives in registers (kernels/fitness_*.cl). Around it, particle swarm optimisation
runs as a few launches per iteration, which the host queues without waiting.

Who hands over to whom:

    selection   picks a Device from `discovery`, once `checks` has seen it give a known answer
    context     holds its queue, and builds `programs` in the shape that `plans` chooses
    swarm       the door for classifiers: uploads `device_rows` once, then runs any searches
    batch       the state of the searches that run together
    iterations  their launches, over the `stages` of the rows

Results do not depend on the device, the shape or the batch. Random numbers are keyed by what they
are for, sums have a fixed order, errors are integers, and ties go to the lowest index.
"""
