"""Many rows as a few that give the same fit."""
