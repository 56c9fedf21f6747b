# Rescores the entries of a pull request. The code comes from the base branch, and only leaderboard/ from the pull
# request, so nothing that was sent is run. The token can only read, and is not left on disk.
name: Entries

on:
  pull_request:
    paths: ["leaderboard/results/**"]

permissions:
  contents: read

jobs:
  rescore:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - name: Check out the code of the base branch
        uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - name: Check out the board of the pull request
        uses: actions/checkout@v4
        with:
          path: sent
          sparse-checkout: /leaderboard
          sparse-checkout-cone-mode: false
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        working-directory: base
        run: |
          pip install --no-deps --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
          pip install --constraint constraints.txt .
      - name: Refuse links, which could lead out of the board
        run: |
          if find sent/leaderboard -type l | grep -q .; then
            echo "The board may not hold symbolic links." >&2
            exit 1
          fi
      - name: Rescore every entry from its predictions
        run: elkbench verify --board sent/leaderboard --base base/leaderboard
      - name: Show the board as it would be
        run: elkbench board --board sent/leaderboard --format markdown >> "$GITHUB_STEP_SUMMARY"
