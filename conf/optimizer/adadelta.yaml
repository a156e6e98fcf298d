_target_: keras.optimizers.Adadelta
learning_rate: 1.0 # Adadelta sets its own step size; Keras's 0.001 barely moves
rho: 0.95
epsilon: 1.0e-7
global_clipnorm: null
