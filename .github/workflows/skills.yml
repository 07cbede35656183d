# Replays the recordings on every push, with no key. Once a week, runs every test live in shards.
name: skills

on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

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
      - uses: Swatinem/rust-cache@v2
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest@0.9.143
      - run: cargo nextest archive --locked --test skills --archive-file skills.tar.zst
      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: skills.tar.zst

  live:
    needs: archive
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: taiki-e/install-action@v2
        with:
          tool: cargo-nextest@0.9.143
      - uses: actions/download-artifact@v4
        with:
          name: archive
      # Without credentials the tests would be skipped, and the job would pass.
      - name: Require the secret ANTHROPIC_API_KEY
        run: test -n "$ANTHROPIC_API_KEY"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - run: npm install --global @anthropic-ai/claude-code@2.1.358
      - run: >-
          cargo nextest run --profile skills --archive-file skills.tar.zst --workspace-remap .
          --partition "$SKILLTEST_SHARD"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SKILLTEST_AGENT: claude
          SKILLTEST_RECORDINGS: "off"
          SKILLTEST_SANDBOX: required
          # For each shard.
          SKILLTEST_BUDGET_USD: 5
          SKILLTEST_SHARD: slice:${{ matrix.shard }}/${{ strategy.job-total }}
          SKILLTEST_OUTPUT: ${{ runner.temp }}/run
          # A live agent's files differ from the recorded ones, so only the checks decide here.
          SKILLTEST_SNAPSHOTS: "false"
          SKILLTEST_SNAPSHOT_DIR: no-snapshots
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/run
          include-hidden-files: true

  report:
    needs: live
    if: ${{ !cancelled() && needs.live.result != 'skipped' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      # In your own repository: `cargo install` skilltest first, and drop `cargo` here.
      - run: cargo skilltest report "$RUNNER_TEMP/shards" --output "$RUNNER_TEMP/run"
      - if: ${{ !cancelled() }}
        run: cat "$RUNNER_TEMP/run/summary.md" >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/run
