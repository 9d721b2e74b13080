"""Every function that works on arrays and on symbols alike. `mx.np`, `nd.np` and `sym.np` all offer these."""

# ruff: noqa: F403
from mxnet.numpy._creation import *
from mxnet.numpy._diagonals import *
from mxnet.numpy._editing import *
from mxnet.numpy._elementwise import *
from mxnet.numpy._joining import *
from mxnet.numpy._manipulation import *
from mxnet.numpy._products import *
from mxnet.numpy._reduction import *
from mxnet.numpy._searching import *
from mxnet.numpy._statistics import *
