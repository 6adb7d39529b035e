"""Brings a pinned revision of a stream into the cache folder."""
