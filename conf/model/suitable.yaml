_target_: curriculum.models.suitable
