"""The verdict. It knows distributions and draws, and no model family."""
