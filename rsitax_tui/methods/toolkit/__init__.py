"""What several methods share. It reaches a run only through the public interface."""
