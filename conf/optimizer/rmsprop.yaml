_target_: keras.optimizers.RMSprop
learning_rate: 0.001
rho: 0.9
momentum: 0.0
epsilon: 1.0e-7
global_clipnorm: null
