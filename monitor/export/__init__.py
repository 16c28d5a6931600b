"""The series, as text and over HTTP."""
