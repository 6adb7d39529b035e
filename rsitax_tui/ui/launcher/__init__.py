"""The launcher: a stream, a backbone and the methods to race."""
