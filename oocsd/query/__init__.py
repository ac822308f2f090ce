"""Opening a source or a store, and putting a `Query` to it: its target, filter, sides, unit and hold-out."""
