"""The operators behind `mx.np`: the maths of the classic ones, with NumPy's shapes and dtypes."""
