# Builds the wheel and the command on each system, and holds both to the pinned digests.
name: Platforms

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  PYTHONUTF8: "1"
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu, command: truesum }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, command: truesum }
          - { runner: macos-15, target: aarch64-apple-darwin, command: truesum }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, command: truesum.exe }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      # On Linux this builds in a container with an old glibc, so that the wheel installs widely.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: "2_28"
          args: --release --locked --out dist --target-dir wheel-target
      - name: Build the command
        run: cargo build --release --locked --workspace --bins --tests
      - name: Test the crates
        run: cargo test --release --locked --workspace --no-fail-fast

      - name: Install the wheel
        run: python -m pip install dist/*.whl "dask[array]" ml_dtypes pytest
      - name: Compare the digests, and test the use of files and signals
        env:
          TRUESUM_COMMAND: ${{ github.workspace }}/target/release/${{ matrix.command }}
        run: |
          "$TRUESUM_COMMAND" verify
          python -m pytest python/tests/test_{release,platforms,system}.py
          TRUESUM_SIMD=scalar python -m pytest python/tests/test_{release,platforms}.py

      - uses: actions/upload-artifact@v4
        with:
          name: truesum-${{ matrix.target }}
          path: |
            dist/*.whl
            target/release/${{ matrix.command }}
          if-no-files-found: error
