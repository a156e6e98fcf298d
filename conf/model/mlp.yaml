_target_: curriculum.models.mlp
hidden_units: [256, 128]
activation: relu
dropout: 0.0
