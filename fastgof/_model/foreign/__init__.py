"""Other libraries' logistic fits, adopted as they are. `adapters.py` is the way in."""
