#!/usr/bin/env bash
# Runs the five verification methods long. Each prints its progress and what it
# counted, and a failure prints the command that replays it.
set -euo pipefail
cd "$(dirname "$0")/.."

seed=${SOAK_SEED:-$(((RANDOM << 30 | RANDOM << 15 | RANDOM) + 1))}
export SOAK_STEPS=${SOAK_STEPS:-10000000}
export SOAK_CAP_STEPS=${SOAK_CAP_STEPS:-1000000}
export SOAK_LAWS=${SOAK_LAWS:-200000}
export SOAK_HISTORIES=${SOAK_HISTORIES:-200000}
export SOAK_HAMMER=${SOAK_HAMMER:-5000000}
preemptions=${SOAK_PREEMPTIONS:-2}
samples=${SOAK_SAMPLES:-2000}
scenarios=${SOAK_SCENARIOS:-20000}

# method TITLE TESTS GO-TEST-ARGUMENTS...
method() {
	printf '\n%s\n' "$1"
	go test -count=1 -timeout=0 -v -run "$2" "${@:3}" |
		grep --line-buffered -vE '^(=== |PASS$)|^ +--- PASS|\[rapid\] OK'
}

echo "To repeat this run: SOAK_SEED=$seed make soak"
method '1/5 Sequential equivalence' 'EqualsTheModel(CallByCall|WithKeysAndAges)$' ./proptest -rapid.seed="$seed"
method '2/5 Laws of the model' '^TestTheModelObeysEveryLaw$' ./proptest -rapid.seed="$seed"
method '3/5 Linearizability' '^TestTheGateIsLinearizable$' ./proptest -rapid.seed="$seed"
method '4/5 Systematic interleavings' '^TestTheGateIsLinearizable|^TestEveryBranch' -tags explore ./proptest/explore \
	-preemptions="$preemptions" -small=0 -samples="$samples" -scenarios="$scenarios" -seed="$seed"
method '5/5 Hammer, under the race detector' 'UnderTheHammer$' -race ./proptest -rapid.seed="$seed"
printf '\nAll five passed in %d s with SOAK_SEED=%s\n' "$SECONDS" "$seed"
