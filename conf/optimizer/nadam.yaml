_target_: keras.optimizers.Nadam
learning_rate: 0.001
beta_1: 0.9
beta_2: 0.999
epsilon: 1.0e-7
global_clipnorm: null
