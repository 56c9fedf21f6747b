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
      - name: Check out the merge commit, with its parents
        uses: actions/checkout@v4
        with:
          path: base
          fetch-depth: 2
          persist-credentials: false
      # The event's base.sha can be older than what was merged into, and the entries added since would look changed.
      - name: Go back to the base branch, which is the first parent
        working-directory: base
        run: git checkout --quiet HEAD^1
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
        env:
          SENDER: ${{ github.event.pull_request.user.login }}
        run: elkbench verify --board sent/leaderboard --base base/leaderboard --sender "$SENDER"
      - name: Show the board as it would be
        run: elkbench board --board sent/leaderboard --format markdown >> "$GITHUB_STEP_SUMMARY"
