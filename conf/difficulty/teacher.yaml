kind: teacher
path: ??? # a trained .keras model, such as an earlier run's
