"""Blocked Gibbs sampling. It shares the planner with the exact engine, and no arithmetic."""
