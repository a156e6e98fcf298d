_target_: curriculum.schedules.Mix
# With both null, it tunes itself for task.target; without one, it goes by the root of the sizes.
shares: null # such as {web:3,logs:7}, or {web:[9,1],logs:[1,9]} to move over the budget
temperature: null
at: null # shares of the budget at which listed weights hold
max_passes: null # for every source, or by name
when_dry: repeat # drop, stop; or by name
