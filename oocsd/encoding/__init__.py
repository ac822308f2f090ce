"""Turning a table's values into integer codes: its profile, its cut points and the codes themselves."""
