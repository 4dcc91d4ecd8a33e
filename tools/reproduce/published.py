"""The figures of Cresswell-Miley, Multi-Centroid PSO Classification Learning on the GPU."""

# Table 5.1, in seconds on a GTX 780 and an i5-2500K: stepwise on each, then single on each.
# The paper's times for single on wdbc look swapped; they stand here as printed.
SECONDS = {
    "iris": (0.8332, 6.8957, 0.0720, 0.2137),
    "breast-cancer": (1.5550, 51.1669, 0.0954, 1.1767),
    "wdbc": (11.1900, 137.4110, 3.1090, 0.2526),
    "banknote": (1.4490, 55.6737, 0.0913, 1.7202),
    "spectf": (15.9339, 49.7974, 0.1974, 1.1007),
    "magic": (75.6590, 1620.79, 1.1908, 36.75),
    "shuttle": (195.9270, 5236.18, 6.9730, 244.9380),
    "skin": (214.8290, 7152.69, 4.8352, 182.1390),
    "letter": (804.3550, 10125.2, 21.7417, 696.4370),
}

# Table 5.2, in percent: stepwise on the test and the training rows, then single on each.
ACCURACY = {
    "iris": (91.63, 98.08, 92.94, 100.00),
    "breast-cancer": (96.24, 97.96, 96.54, 98.11),
    "wdbc": (96.36, 98.46, 96.85, 98.41),
    "banknote": (99.50, 99.92, 98.66, 99.69),
    "spectf": (75.89, 89.88, 76.86, 91.92),
    "magic": (83.13, 83.99, 79.08, 80.45),
    "shuttle": (99.55, 99.58, 97.14, 97.13),
    "skin": (99.40, 99.40, 94.76, 94.83),
    "letter": (38.38, 38.85, 19.23, 19.20),
}

# Tables 5.3 and 5.4: test accuracy and leaves.
TREES = {
    "iris": {"j48": (90.20, 4), "sads": (91.48, 3.2), "mads": (91.95, 3.1)},
    "breast-cancer": {"j48": (92.70, 6), "sads": (96.36, 2.1), "mads": (96.17, 2.0)},
    "wdbc": {"j48": (95.38, 10), "sads": (96.52, 4.6), "mads": (96.41, 4.4)},
    "haberman": {"j48": (73.33, 1), "sads": (76.52, 2), "mads": (76.88, 2)},
    "balance": {"j48": (78.87, 27), "sads": (86.47, 6.5), "mads": (87.39, 5.9)},
    "tae": {"j48": (51.92, 16), "sads": (49.93, 10.7), "mads": (52.72, 12.9)},
    "hepatitis": {"j48": (89.29, 4), "sads": (83.50, 2.4), "mads": (84.48, 2.5)},
    "heart": {"j48": (77.17, 11), "sads": (78.26, 7.0), "mads": (80.06, 5.7)},
    "australian": {"j48": (86.86, 35), "sads": (86.82, 33.2), "mads": (84.47, 29.5)},
    "credit-approval": {"j48": (86.10, 21), "sads": (84.41, 22.9), "mads": (81.10, 21.2)},
    "abalone": {"j48": (22.77, 783), "sads": (21.88, 1114.6), "mads": (21.28, 2064.5)},
    "magic": {"j48": (84.07, 268), "sads": (85.29, 210.0), "mads": (85.17, 210.1)},
    "shuttle": {"j48": (99.93, 20), "sads": (99.92, 25.1), "mads": (99.91, 24.0)},
    "letter": {"j48": (86.19, 993), "sads": (85.15, 1215.5), "mads": (85.03, 1220.8)},
}

# Figure 5.2: the accuracy of stepwise on the paper's own two synthetic sets.
BOUNDARIES = {"circle": 95.5, "quadratic": 98.6}
