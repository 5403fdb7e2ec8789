name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  audit:
    name: Audit the dependencies
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2

  build:
    name: Build for ${{ matrix.architecture }}
    strategy:
      matrix:
        # The older system gives executables that need an older glibc.
        include:
          - { architecture: x86_64, runner: ubuntu-22.04 }
          - { architecture: aarch64, runner: ubuntu-22.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build and try the executables
        env:
          ARCHITECTURE: ${{ matrix.architecture }}
        run: |
          cargo build --locked --release --features tenon-cli/cluster
          test "v$(target/release/tenon --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
          target/release/tenon-bench --suite ladder --quick --dir "$RUNNER_TEMP/bench"
          mkdir dist
          tar -czf "dist/tenon-$GITHUB_REF_NAME-$ARCHITECTURE-linux.tar.gz" \
            LICENSE CHANGELOG.md -C target/release tenon tenon-bench
      - name: Build and try the wheel
        run: |
          pipx run maturin build --locked --release --manifest-path engine/python/Cargo.toml --out dist
          python3 -m venv "$RUNNER_TEMP/fresh"
          "$RUNNER_TEMP/fresh/bin/pip" install dist/*.whl
          cd "$RUNNER_TEMP"
          fresh/bin/python -c 'import tenon; assert tenon.connect("w").sql("SELECT 1").fetchall() == [(1,)]'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.architecture }}
          path: dist

  publish:
    name: Draft the release
    needs: [audit, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz *.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "See CHANGELOG.md." ./*
