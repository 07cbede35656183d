#
# Every empty prompt and query here is an error, until you fill it in or remove it.

evals:
  - id: usual-request
    # What would a user ask for, in their own words?
    prompt: ""
    # files:
    #   - {path: input.txt, content: What the agent starts with}
    assertions:
      # A sentence is decided by the judge. What does the skill demand of the result?
      - ""
      # An object is checked without a model:
      # - {type: file_contains, path: result.md, value: "## Summary"}

triggers:
  # A request for which an agent should load the skill.
  - {query: "", should_trigger: true}
  # A near miss: it sounds alike, and is for something else.
  - {query: "", should_trigger: false}
