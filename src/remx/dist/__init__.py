"""Training in several processes, on `torch.distributed`: finding each other, collectives, and launching."""
