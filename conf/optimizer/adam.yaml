_target_: keras.optimizers.Adam
learning_rate: 0.003
beta_1: 0.9
beta_2: 0.999
epsilon: 1.0e-7
amsgrad: false
global_clipnorm: 1.0 # a relu GRU's gradients spike
