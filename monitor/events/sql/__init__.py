"""The language of formulas: its grammar, its types and its functions."""
