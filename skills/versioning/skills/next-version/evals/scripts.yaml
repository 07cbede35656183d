# These run the skill's script itself, so they need no agent and no model.
scripts:
  - id: fix
    script: next-version.sh
    args: [1.4.2]
    stdin: "fix: accept empty files\ndocs: say so"
    assertions: [{type: output_equals, value: 1.4.3}]

  - id: feature
    script: next-version.sh
    args: [v1.4.2]
    stdin: "fix: a typo\nfeat(cli): add --json"
    assertions: [{type: output_equals, value: 1.5.0}]

  - id: breaking
    script: next-version.sh
    args: [1.4.2]
    stdin: "refactor(api)!: rename open"
    assertions: [{type: output_equals, value: 2.0.0}]

  - id: breaking-before-1.0
    script: next-version.sh
    args: [0.7.3]
    stdin: "feat!: drop XML"
    assertions: [{type: output_equals, value: 0.8.0}]

  - id: nothing-to-release
    script: next-version.sh
    args: [1.4.2]
    stdin: "docs: mention feat: in the guide"
    assertions: [{type: output_equals, value: 1.4.2}]

  - id: not-a-version
    script: next-version.sh
    args: [latest]
    exit_code: 2
