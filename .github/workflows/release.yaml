# A tag such as v0.2.0 publishes that version. The work is done by lab/archive, lab/release and the Dockerfile.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  names:
    runs-on: ubuntu-24.04
    outputs:
      image: ${{ steps.names.outputs.image }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - name: The tag has the version of the source
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - id: names
        run: printf 'image=%s\nversion=%s\n' "$REGISTRY/${GITHUB_REPOSITORY,,}" "${GITHUB_REF_NAME#v}" >>"$GITHUB_OUTPUT"

  archive:
    strategy:
      matrix:
        # The container's glibc is older than the runner's, so its build runs on more machines.
        include:
          - {runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {runner: macos-15, container: ""}
          - {runner: macos-15-intel, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95 && lab/archive dist
      - uses: actions/upload-artifact@v4
        with: {name: "archive-${{ matrix.runner }}", path: dist}

  files:
    needs: [names, archive]
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: {pattern: "archive-*", path: dist, merge-multiple: true}
      - run: apt-get update && apt-get install -y python3-venv
      - run: lab/release dist
        env:
          RELEASE_IMAGE: ${{ needs.names.outputs.image }}
          RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      - uses: actions/upload-artifact@v4
        with: {name: release, path: dist}

  image:
    needs: [check, names]
    permissions: {contents: read, packages: write}
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: docker/login-action@v3
        with: {registry: "${{ env.REGISTRY }}", username: "${{ github.actor }}", password: "${{ github.token }}"}
      - uses: docker/build-push-action@v6
        with:
          push: true
          tags: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}

  publish:
    needs: [names, files, image]
    permissions: {contents: write, packages: write, id-token: write}
    runs-on: ubuntu-24.04
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/download-artifact@v5
        with: {name: release, path: dist}
      - uses: docker/login-action@v3
        with: {registry: "${{ env.REGISTRY }}", username: "${{ github.actor }}", password: "${{ github.token }}"}
      - uses: azure/setup-helm@v4
      - uses: sigstore/cosign-installer@v4.0.0
      - name: Push the image for both architectures, and the chart
        run: |
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          helm push "dist/jobwarden-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: Sign them, and the checksums
        run: |
          cosign sign --yes --recursive "$IMAGE:$VERSION"
          cosign sign --yes "$IMAGE/charts/jobwarden:$VERSION"
          cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "CHANGELOG.md has the changes, and the steps of an upgrade."
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
