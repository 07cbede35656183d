name: skilltest
description: Replays the tests of Agent Skills with no key, says what has changed, and uploads the report.

inputs:
  command:
    description: The skilltest program to use. By default it is built from this action's own source.
    default: ""
  base:
    description: The revision to compare with. By default it is the base of the pull request.
    default: ${{ github.event.pull_request.base.sha }}
  fail-on:
    description: With `new`, only a confirmed regression from the base, or a new check, fails the job.
    default: any
  working-directory:
    description: The root of the project.
    default: .
  name:
    description: Tells the comment and the report of this use of the action from those of another.
    default: skilltest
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
      env:
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        status=0
        if [ -n "$BASE" ]; then
          git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin "$BASE" || true
          [ "$FAIL_ON" = any ] || set -- --baseline "$BASE" --fail-on "$FAIL_ON"
        fi
        rm -rf "$RUNNER_TEMP/skilltest"
        "$ACTION_SKILLTEST" run --recordings replay --output "$RUNNER_TEMP/skilltest" "$@" || status=$?
        echo "ACTION_STATUS=$status" >>"$GITHUB_ENV"

    - name: Say what has changed
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
      run: |
        {
          if [ -n "$BASE" ]; then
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
        MARK: <!-- ${{ inputs.name }} ${{ github.job }} ${{ strategy.job-index }} -->
        NUMBER: ${{ github.event.pull_request.number }}
      run: |
        # The mark finds our own earlier comment, so that there is only ever one.
        post() {
          local issues=repos/$GITHUB_REPOSITORY/issues body=$RUNNER_TEMP/skilltest-comment.md id
          { echo "$MARK"; cat "$RUNNER_TEMP/skilltest.md"; } >"$body"
          id=$(gh api --paginate "$issues/$NUMBER/comments" --jq '.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id' | sed -n 1p) || return
          if [ -n "$id" ]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$body"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$body"
          fi
        }
        if [ -n "$GH_TOKEN" ] && [ -n "$NUMBER" ]; then
          post || echo '::warning::No comment was posted. The token of a pull request from a fork cannot write.'
        fi

    # The uploader refuses some of the names that agents give their files, so it gets one archive.
    - name: Pack the report
      shell: bash
      continue-on-error: true
      run: tar -czf "$RUNNER_TEMP/skilltest.tar.gz" -C "$RUNNER_TEMP" skilltest

    - name: Upload the report
      uses: actions/upload-artifact@v4
      continue-on-error: true
      with:
        name: ${{ inputs.name }}-report-${{ github.job }}-${{ strategy.job-index }}
        path: ${{ runner.temp }}/skilltest.tar.gz
        overwrite: true

    - name: End as the tests did
      shell: bash
      run: exit "$ACTION_STATUS"
