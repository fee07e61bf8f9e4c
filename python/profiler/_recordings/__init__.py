"""A NAME.loom folder as one object."""
