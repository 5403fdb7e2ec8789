name: Benchmarks

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]

permissions:
  contents: read

# A newer push cancels a pull request's run. Runs on main wait, since they push to one branch.
concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  compare:
    name: Compare with the base
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # This is the pull request's merge commit, whose first parent is the base.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build the base, and then the change
        run: |
          build() {
            git checkout --quiet "$2"
            cargo build --locked --release -p tenon-bench
            install -D target/release/tenon-bench "$RUNNER_TEMP/$1/tenon-bench"
          }
          build base "$GITHUB_SHA^1"
          build new "$GITHUB_SHA"
      - name: Run the two builds in turns
        env:
          ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'regression accepted') }}
        run: |
          status=0
          "$RUNNER_TEMP/new/tenon-bench" ab "$RUNNER_TEMP/base/tenon-bench" --dir target/ab \
            > comparison.md || status=$?
          tee -a "$GITHUB_STEP_SUMMARY" < comparison.md
          if [ "$status" = 3 ]; then
            echo "::warning::The builds are not comparable; the summary says why."
          elif [ "$status" = 1 ] && [ "$ACCEPTED" = true ] && [ -s comparison.md ]; then
            echo "::warning::A regression was accepted by its label."
          else
            exit "$status"
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: |
            comparison.md
            target/ab/*.json

  record:
    name: Record the history
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Measure
        run: |
          cargo build --locked --release -p tenon-bench
          target/release/tenon-bench --suite gate --dir target/tables --json target/gate.json
          cargo bench --locked -p tenon-format -p tenon-join --bench decode --bench kernels
      - name: Append to the branch benchmarks
        run: |
          if [ -n "$(git ls-remote --heads origin refs/heads/benchmarks)" ]; then
            git fetch --depth 1 origin benchmarks
            git worktree add -b benchmarks history FETCH_HEAD
          else
            git worktree add --orphan -b benchmarks history
          fi
          target/release/tenon-bench record --history history/history.jsonl \
            target/gate.json --criterion target/criterion
          target/release/tenon-bench report target/gate.json --history history/history.jsonl \
            --html history/index.html
          cd history
          git add history.jsonl index.html
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Record the benchmarks of $GITHUB_SHA"
          git push origin benchmarks
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: history/index.html
