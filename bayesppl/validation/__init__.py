"""The verdict. It knows laws and draws, and no model family."""
