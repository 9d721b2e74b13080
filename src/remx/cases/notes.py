"""The differences from MXNet that several families of cases give, so that each is listed once."""

NEWER = "MXNet has this operator from 2.0 on."
OURS = "MXNet has no such operator; remx needs it for a list or a key in a graph."
GPU_ONLY = "MXNet has no CPU form of this operator; remx runs it on any device."
SATURATES = "Sums never saturate, as MXNet's do without VNNI, and the bias is not rounded."
NO_GRADIENT = "MXNet has no gradient for this operator; remx has one."
ZERO_NORM = "MXNet's gradient where the norm is 0 is NaN; remx gives 0."
NEGATIVE_AXIS = "MXNet refuses a negative axis; remx counts it from the end."
LINALG_GRADIENT = (
    "np.linalg's eigenvalues, pinv and norms have true gradients; MXNet gives zeros or fails for some."
)
