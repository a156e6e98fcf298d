kind: plateau
factor: 0.5
patience: 10 # epochs of the final stage without a lower validation loss
