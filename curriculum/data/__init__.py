"""Examples in memory or on disk, and their way into Keras.

`columns`, `disk` and `examples` need only NumPy, so that a plan can be shown without loading Keras.
"""
