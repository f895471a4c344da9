# Builds a wheel and an archive for each platform, and drafts a release with them.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          # Linux builds run in this image, so that they work with glibc 2.28 and later.
          manylinux: "2_28"
          args: --release --out wheels
      - name: Try the wheel
        run: |
          python -m pip install pytest wheels/*.whl
          throttlelab demo --out "$RUNNER_TEMP/demo"
          python -m pytest tests/python/test_smoke.py
      - name: Put its program in an archive
        env:
          NAME: throttlelab-${{ matrix.target }}
        run: |
          python -m zipfile --extract wheels/*.whl unpacked
          mkdir "$NAME" archives
          cp unpacked/*.data/scripts/* LICENSE README.md CHANGELOG.md "$NAME"
          chmod +x "$NAME"/throttlelab*
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "archives/$NAME.zip" "$NAME"
          else
            tar -czf "archives/$NAME.tar.gz" "$NAME"
          fi
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: |
            wheels
            archives
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mv wheels/* archives
          cd archives
          sha256sum throttlelab* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "$GITHUB_REF_NAME" --notes "See CHANGELOG.md." ./*
