"""The contributed operators."""
