# Pushing the tag vX.Y.Z publishes the tag prebuilt-vX.Y.Z and a release with one tarball a platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
      - name: Push the prebuilt tag
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          make release
      - name: Publish the tarballs
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.tgz
        env:
          GH_TOKEN: ${{ github.token }}
