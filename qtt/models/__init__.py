"""The families of models. Each fits weighted least squares, and knows no rival."""
