"""The command line. `main` finds a verb's module, in which `@command` declares it."""
