"""Questions about tensors' memory."""

from collections.abc import Callable

import torch
from torch import Tensor

# Whether two tensors lie in one allocation. Asking their storages takes ten times as long.
shares_memory: Callable[[Tensor, Tensor], bool] = torch._C._is_alias_of  # type: ignore[attr-defined]
