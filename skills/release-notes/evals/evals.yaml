evals:
  - id: both-kinds
    prompt: Create release notes. We added CSV export. We fixed a crash on startup.
    assertions:
      - {type: file_matches, path: NOTES.md, pattern: '^## Added\s+- .*CSV'}
      - {type: file_matches, path: NOTES.md, pattern: '^## Fixed\s+- .*[Cc]rash'}
      - {type: file_not_contains, path: NOTES.md, value: <feature>}
    snapshot_files: [NOTES.md]
