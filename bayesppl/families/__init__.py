"""The models that users hold: a folder for each subject."""
