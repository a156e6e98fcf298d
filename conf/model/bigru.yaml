_target_: curriculum.models.bigru
units: 256
dense_units: 512
activation: relu
# Keras's own initialisation is 1, 0, 0, and suits Adam. FTRL leaves the plateau only if the units
# start with strong inputs and a long memory. The schedule never changes these.
input_gain: ${if_target:optimizer,curriculum.optimizers.Ftrl,30.0,1.0}
update_bias: ${if_target:optimizer,curriculum.optimizers.Ftrl,3.0,0.0}
reset_bias: ${if_target:optimizer,curriculum.optimizers.Ftrl,2.0,0.0}
