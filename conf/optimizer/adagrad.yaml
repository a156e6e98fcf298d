_target_: keras.optimizers.Adagrad
learning_rate: 0.05
initial_accumulator_value: 0.1
epsilon: 1.0e-7
global_clipnorm: null
