_target_: curriculum.optimizers.Ftrl
learning_rate: 0.07
learning_rate_power: -0.5
initial_accumulator_value: 0.003 # Keras's 0.1 dwarfs a network's squared gradients
l1_regularization_strength: 0.0
l2_regularization_strength: 0.0
l2_shrinkage_regularization_strength: 0.0
beta: 0.0
global_clipnorm: 1.0
