# A tag such as v0.1.0 builds the wheels and archives, tries each, and drafts a release with them.
# Nothing goes to a package registry.
name: release
on:
  push:
    tags: ['v*']
  workflow_dispatch:
permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # A binary needs a glibc as new as the one that it was built on, and these images have 2.28.
        include:
          - { os: ubuntu-24.04, image: quay.io/pypa/manylinux_2_28_x86_64 }
          - { os: ubuntu-24.04-arm, image: quay.io/pypa/manylinux_2_28_aarch64 }
          - { os: macos-15, image: '' }
          - { os: macos-15-intel, image: '' }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.image }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Prepare the image
        if: matrix.image != ''
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          dnf install -y openssl
          echo /opt/python/cp312-cp312/bin >> "$GITHUB_PATH"
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: '1.95'
      - name: Install the packaging tools
        run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install -r .ci/release-requirements.txt
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - run: .ci/release
      - run: .ci/try-release
      - name: Compare the tag with the version
        if: github.ref_type == 'tag'
        run: test "zuno ${GITHUB_REF_NAME#v}" = "$(target/release/zuno --version)"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: target/dist

  draft:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release
        run: |
          { echo '```'; cat dist/*.sha256; echo '```'; } > notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file notes.md
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
