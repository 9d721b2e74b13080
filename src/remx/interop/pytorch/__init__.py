"""Models as `torch.nn.Module`s, and as `torch.export` programs that need only PyTorch."""
