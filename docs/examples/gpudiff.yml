# Copy to .github/workflows/gpudiff.yml. It expects cases in cases/, a baseline in
# reports/baseline.json, and gpudiff in requirements.txt.
name: gpudiff

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.target.name }} ${{ matrix.shard }}/2
    runs-on: ${{ matrix.target.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
        target:
          - {name: lavapipe, device: "wgpu:vulkan:llvmpipe", runner: ubuntu-latest}
          - {name: pocl, device: "opencl:pocl", runner: ubuntu-latest}
          # - {name: h100, device: "h100", runner: your-gpu-runner}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpudiff
          key: gpudiff-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('requirements.txt') }}
      - run: gpudiff drivers install
      - name: Check the kernels
        env:
          DEVICE: ${{ matrix.target.device }}
          SHARD: ${{ matrix.shard }}/2
        # Exit code 1 means findings. Which of them fail the build is for the gate to say,
        # so this step leaves the summary and the annotations to it too.
        run: >
          env -u GITHUB_ACTIONS -u GITHUB_STEP_SUMMARY
          gpudiff run cases --device "$DEVICE" --shard "$SHARD" --out results || test $? -eq 1
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.target.name }}-${{ matrix.shard }}
          path: results/results.json
          overwrite: true

  gate:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v5
        with:
          pattern: results-*
          path: results
      # With --all, a device whose jobs sent nothing is gone, not just filtered out.
      - run: gpudiff gate results --baseline reports/baseline.json --all --out report
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gpudiff-report
          path: report
          overwrite: true
