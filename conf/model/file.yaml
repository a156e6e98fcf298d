_target_: curriculum.models.from_file
path: ???
