"""The particle swarm engine."""
