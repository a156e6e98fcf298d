_target_: keras.optimizers.AdamW
learning_rate: 0.003
weight_decay: 0.004
beta_1: 0.9
beta_2: 0.999
epsilon: 1.0e-7
global_clipnorm: 1.0
