"""The factor graph under nets and PyMC models alike, and the planner. No arithmetic."""
