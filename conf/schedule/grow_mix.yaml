defaults:
  - grow
  - mix@schedule
