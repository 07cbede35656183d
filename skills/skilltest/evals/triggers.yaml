should_trigger:
  - Write evals for my skill and run them with skilltest
