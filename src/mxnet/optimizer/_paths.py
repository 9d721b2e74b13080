"""MXNet 2.0 has a module for each optimizer. Programs import from those, and its pickles name them."""

import sys
from types import ModuleType

from mxnet.optimizer import optimizer

_NAMES = (
    "AdaBelief AdaDelta AdaGrad Adam Adamax DCASGD FTML Ftrl LAMB LANS LARS NAG Nadam RMSProp SGD SGLD Signum"
)
_CONTENTS = {name.lower(): [name] for name in _NAMES.split()}
_CONTENTS |= {"adamW": ["AdamW"], "updater": ["Updater", "get_updater"]}


def add_modules(package: str) -> None:
    for short, names in _CONTENTS.items():
        module = sys.modules[f"{package}.{short}"] = ModuleType(f"{package}.{short}")
        vars(module).update({name: getattr(optimizer, name) for name in names}, __all__=names)
        setattr(sys.modules[package], short, module)
