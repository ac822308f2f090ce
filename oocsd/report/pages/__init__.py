"""What each kind of result says: its `text` for a terminal or a notebook, and its HTML `report`."""
