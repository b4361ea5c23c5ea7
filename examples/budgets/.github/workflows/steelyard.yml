# Checks the budgets on every commit, and compares each pull request with its base, and each push to the default branch
# with what was there before. Both reports go to the job summary.
# To use it, fill in STEELYARD_SOURCE below, and set the secret ANTHROPIC_API_KEY.
name: Steelyard

on: [push, pull_request]

permissions:
  contents: read

env:
  # Where pip finds Steelyard: git+https://...@COMMIT. A repository variable would not reach a fork's pull request.
  STEELYARD_SOURCE: ""

jobs:
  steelyard:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      BASE: ${{ github.event.pull_request.base.sha || format('origin/{0}', github.event.repository.default_branch) }}
      COMPARES: ${{ github.event_name == 'pull_request' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
      # The history. It lies outside the checkout, so that no commit can add to it.
      STEELYARD_RUNS_DIR: ~/.cache/steelyard-runs
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --against reads the base from the history
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false # or it fails where package.json names pnpm, which is not installed
      - name: Install
        run: |
          pip install "steelyard[sandbox] @ ${STEELYARD_SOURCE:?fill it in at the top of the workflow}"
          npm install --global @earendil-works/pi-coding-agent@1.11.0

      - name: Weigh
        run: steelyard weigh --check --against "$BASE" --format md >> "$GITHUB_STEP_SUMMARY"

      # Runs hold prompts, replies and changed files, and whoever can open a pull request can read the default branch's
      # cache. If that is more than they may see, remove the three steps about history.
      - name: Restore history
        id: history
        if: env.COMPARES == 'true'
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.STEELYARD_RUNS_DIR }}
          key: steelyard-runs-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: steelyard-runs-

      # This step calls a model. Never move it to pull_request_target: that would give a fork's code the key.
      - name: Compare
        id: compare
        if: env.COMPARES == 'true'
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GETS_SECRETS: ${{ (github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository) && github.actor != 'dependabot[bot]' }}
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          summarize() { printf '\n%s\n' "$1" | tee -a "$GITHUB_STEP_SUMMARY"; }

          if [ -z "$ANTHROPIC_API_KEY" ]; then
            if [ "$GETS_SECRETS" = true ]; then
              summarize "The secret ANTHROPIC_API_KEY is not set."
              exit 1
            fi
            summarize "The comparison was skipped: pull requests from forks and from Dependabot get no API key."
            exit 0
          fi

          if [ "$GITHUB_EVENT_NAME" = push ] && ! git cat-file -e "$BASE^{commit}" 2> /dev/null; then
            summarize "The comparison was skipped: this push is the first, or it rewrote the branch."
            exit 0
          fi

          # No --out: only a run in the runs folder becomes history.
          tag="job-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          status=0
          steelyard run suite.toml --against "$BASE" --check --max-cost 2 --tag "$tag" || status=$?
          run=$(echo "${STEELYARD_RUNS_DIR/#\~/$HOME}"/*-"$tag"-*)
          if [ "$status" -eq 2 ]; then
            summarize "The comparison could not start. The log of the Compare step says why."
          elif [ "$status" -eq 0 ] && [ ! -s "$run/trials.jsonl" ]; then
            summarize "Nothing under test differs from the base, so no model was called."
          else
            echo >> "$GITHUB_STEP_SUMMARY"
            steelyard show "$run" --format md >> "$GITHUB_STEP_SUMMARY"
            echo "ran=true" >> "$GITHUB_OUTPUT"
          fi
          exit "$status"

      - name: Drop expired history
        if: ${{ !cancelled() && steps.compare.outputs.ran }}
        run: steelyard clean --older-than 7d --unfinished

      # GitHub lets only the same pull request restore what a pull request saves. The default branch never reads it.
      - name: Save history
        if: ${{ !cancelled() && steps.compare.outputs.ran }}
        uses: actions/cache/save@v4
        with:
          path: ${{ env.STEELYARD_RUNS_DIR }}
          key: ${{ steps.history.outputs.cache-primary-key }}
