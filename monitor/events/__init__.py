"""Records become columns: paths, routing, types and formulas."""
