name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make dist
      - name: The tag is the version
        run: test -f "dist/guardgap-${GITHUB_REF_NAME#v}.tar.gz"
      - name: The example is to be copied, not installed
        run: rm dist/guardgap_example-*
      - uses: actions/upload-artifact@v5
        with:
          name: dist
          path: dist/

  # Only this job can get a token, and it runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
