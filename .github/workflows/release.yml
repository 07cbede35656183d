# Builds the wheels, the npm package and plain archives, and attaches them to a draft of a release.
# It publishes to no registry.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { machine: linux-x64, system: ubuntu-24.04 }
          - { machine: linux-arm64, system: ubuntu-24.04-arm }
          - { machine: darwin-x64, system: macos-15-intel }
          - { machine: darwin-arm64, system: macos-15 }
          - { machine: win32-x64, system: windows-2025 }
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          maturin-version: v1.17.1
          manylinux: "2_28"
          args: --release --locked --strip --out wheels
      - name: Start the program, and check that it has the tag's version
        shell: bash
        run: |
          version=$(pipx run --spec wheels/*.whl skilltest --version)
          [ "$GITHUB_REF_TYPE" != tag ] || [ "$version" = "skilltest ${GITHUB_REF_NAME#v}" ]
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.machine }}
          path: wheels

  package:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: wheels
      - run: .ci/package wheels dist
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
