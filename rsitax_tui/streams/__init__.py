"""Streams of tasks: their manifests, the task formats, and their verifiers."""
