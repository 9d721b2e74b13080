"""Stochastic variance-reduced gradient descent (Johnson and Zhang, 2013) for the Module API."""

from mxnet.contrib.svrg_optimization import svrg_module, svrg_optimizer
