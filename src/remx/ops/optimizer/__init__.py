"""One step of each optimizer. Call them with `out=weight`; the states are updated in place.

Each rule is written once.
`family` derives its mixed-precision and multi-tensor forms, and `lazy` runs it on rows.
"""
