"""The one place that writes NodeDefs."""
