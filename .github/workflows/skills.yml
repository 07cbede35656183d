# Replays the recordings on every push, with no key. Once a week, and on request, records in shards
# and hands back one patch to commit.
name: skills

on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
    inputs:
      commit:
        description: The full hash of the commit to record. Read a fork's commit first, since its code runs with the key.
      recordings:
        description: With `auto`, only what is stale or missing is recorded.
        type: choice
        options: [auto, refresh]

permissions:
  contents: read

jobs:
  replay:
    if: github.event_name == 'push' || github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --locked --package skilltest
      # In your own repository: name this action as `OWNER/REPOSITORY@REVISION`, and drop the step above and `with`.
      - uses: ./
        with:
          command: ${{ github.workspace }}/target/debug/skilltest

  archive:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      # It saves nothing, since a fork's build must not reach the cache of your own branches.
      - uses: Swatinem/rust-cache@v2
        with:
          save-if: false
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest@0.9.143
      - run: cargo nextest archive --locked --test skills --archive-file skills.tar.zst
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: skills.tar.zst

  record:
    needs: archive
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest@0.9.143
      - uses: actions/download-artifact@v4
        with:
          name: archive
      - name: Install the sandbox and the agent
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global @anthropic-ai/claude-code@2.1.358
      - run: >-
          cargo nextest run --profile skills --archive-file skills.tar.zst --workspace-remap .
          --partition "$SKILLTEST_SHARD"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SKILLTEST_AGENT: claude
          SKILLTEST_RECORDINGS: ${{ inputs.recordings || 'refresh' }}
          # For all shards together.
          SKILLTEST_BUDGET_USD: 15
          SKILLTEST_SHARD: slice:${{ matrix.shard }}/${{ strategy.job-total }}
          SKILLTEST_OUTPUT: ${{ runner.temp }}/shard-${{ matrix.shard }}
          # New attempts differ from the snapshots. You review that once you have applied the patch.
          INSTA_FORCE_PASS: 1
      # The uploader refuses some of the names that agents give their files, so it gets one archive.
      - if: ${{ !cancelled() }}
        run: tar -czf "shard-$SHARD.tar.gz" -C "$RUNNER_TEMP" "shard-$SHARD"
        env:
          SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.tar.gz

  import:
    needs: record
    if: ${{ !cancelled() && needs.record.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - uses: Swatinem/rust-cache@v2
        with:
          save-if: false
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      # In your own repository: `cargo install` skilltest first, and drop `cargo` below.
      - name: Take the shards' recordings into one patch
        run: |
          for shard in "$RUNNER_TEMP"/shards/*.tar.gz; do tar -xzf "$shard" -C "$RUNNER_TEMP/shards"; done
          cargo skilltest import "$RUNNER_TEMP/shards" || status=$?
          git add snapshots && git diff --cached --binary >"$RUNNER_TEMP/recordings.patch"
          cargo skilltest report "$RUNNER_TEMP/shards" --output "$RUNNER_TEMP/run" || true
          cat "$RUNNER_TEMP/run/summary.md" >>"$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: recordings
          path: |
            ${{ runner.temp }}/recordings.patch
            ${{ runner.temp }}/run/report.html
