name: skilltest
description: Replays the tests of Agent Skills with no key, says what has changed, and uploads the report.

inputs:
  command:
    description: The skilltest program to use. By default it is built from this action's own source.
    default: ""
  base:
    description: The revision to compare with. By default it is the base of the pull request.
    default: ${{ github.event.pull_request.base.sha }}
  working-directory:
    description: The root of the project.
    default: .
  token:
    description: "Posts the comment, which needs `pull-requests: write`. Leave it empty for no comment."
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install skilltest
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: |
        if [ -z "$COMMAND" ]; then
          cargo install --locked --path "$GITHUB_ACTION_PATH/skilltest" --root "$RUNNER_TEMP/skilltest-bin"
          COMMAND=$RUNNER_TEMP/skilltest-bin/bin/skilltest
        fi
        echo "ACTION_SKILLTEST=$COMMAND" >>"$GITHUB_ENV"

    - name: Replay
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        status=0
        "$ACTION_SKILLTEST" run --recordings replay --output "$RUNNER_TEMP/skilltest" || status=$?
        echo "ACTION_STATUS=$status" >>"$GITHUB_ENV"

    - name: Say what has changed
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
      run: |
        {
          if [ -n "$BASE" ]; then
            git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin "$BASE" || true
            printf '## skilltest: what changed\n\n'
            # Indented, the agents' text is a code block, and can neither link nor mention.
            { "$ACTION_SKILLTEST" diff "$BASE" 2>&1 || true; } | awk 'NR <= 80 { print "    " $0 } END { if (NR > 80) print "    and " NR - 80 " more lines" }'
            echo
          fi
          cat "$RUNNER_TEMP/skilltest/summary.md" 2>/dev/null || echo 'No test has run. The log says why.'
        } >"$RUNNER_TEMP/skilltest.md"
        cat "$RUNNER_TEMP/skilltest.md" >>"$GITHUB_STEP_SUMMARY"

    - name: Comment on the pull request
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
      run: |
        if [ -n "$GH_TOKEN" ] && [ -n "$NUMBER" ]; then
          gh pr comment "$NUMBER" --repo "$GITHUB_REPOSITORY" --body-file "$RUNNER_TEMP/skilltest.md" --edit-last --create-if-none ||
            echo '::warning::No comment was posted. The token of a pull request from a fork cannot write.'
        fi

    - name: Upload the report
      uses: actions/upload-artifact@v4
      with:
        name: skilltest-report
        path: ${{ runner.temp }}/skilltest

    - name: End as the tests did
      shell: bash
      run: exit "$ACTION_STATUS"
