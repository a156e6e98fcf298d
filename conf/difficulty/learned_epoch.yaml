kind: learned_epoch
passes: 5
