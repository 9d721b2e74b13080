"""The formula language of pointwise operators: one expression, evaluated on torch or compiled."""
