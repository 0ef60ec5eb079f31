"""The seeded example of docker/compose.yaml, as its user meets it."""
