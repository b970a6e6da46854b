"""What all models share: likelihoods, tuning, leave-one-out errors, noise and variance."""
