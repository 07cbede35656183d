evals:
  - id: python
    prompt: Create a .gitignore for my Python project.
    assertions:
      - type: command
        text: git ignores bytecode and secrets
        command: git check-ignore -q __pycache__/app.pyc && git check-ignore -q .env
      - {type: command, text: git keeps the source, command: git check-ignore -q app.py, expect_exit_code: 1}
  - id: rust
    prompt: Create a .gitignore for my Rust project.
    assertions:
      - {type: file_matches, path: .gitignore, pattern: '^target/$'}
      - {type: file_not_contains, path: .gitignore, value: __pycache__}
