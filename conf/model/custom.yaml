# model=custom model._target_=my_module.build, and +model.KEY=VALUE for its arguments
_target_: ???
