_target_: curriculum.models.bigru
units: 256
dense_units: 512
activation: relu
# With these three, units start by holding their state, and the rule is found before the first
# shard is memorised. Keras's own initialisation is 1, 0, 0.
input_gain: 20.0
update_bias: 3.0
reset_bias: 2.0
