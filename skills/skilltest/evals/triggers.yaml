should_trigger:
  - Write evals for my skill and run them with skilltest
should_not_trigger:
  - What is the capital of France?
