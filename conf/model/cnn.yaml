_target_: curriculum.models.cnn
filters: [16, 32]
dense_units: 128
activation: relu
dropout: 0.0
