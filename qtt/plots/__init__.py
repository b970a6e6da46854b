"""Drawing: arrays in, matplotlib axes out."""
