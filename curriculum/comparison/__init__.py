"""From run folders to a report. Nothing here imports Keras, or runs what a folder names."""
