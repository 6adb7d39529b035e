"""The ways to run a harness: in bubblewrap, in a container, or as a plain child."""
