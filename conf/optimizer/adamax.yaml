_target_: keras.optimizers.Adamax
learning_rate: 0.002
beta_1: 0.9
beta_2: 0.999
epsilon: 1.0e-7
global_clipnorm: null
