# Each digit starts by rewriting the state. Under Adam, mastery then learns FizzBuzz sooner, but
# decay seems to leave the plateau less often.
defaults:
  - bigru

update_bias: ${if_target:optimizer,curriculum.optimizers.Ftrl,3.0,-2.0}
reset_bias: 2.0
