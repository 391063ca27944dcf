MODULES := $(sort $(dir $(wildcard go.mod */go.mod */*/go.mod */*/*/go.mod */*/*/*/go.mod)))

# These modules' tests keep the cores busy, and test-computing names each of them. The others'
# mostly wait for servers.
COMPUTING := ./ bench/ bench/overload/
WAITING := $(filter-out $(COMPUTING),$(MODULES))

LINT_VERSION := v2.15.0
LINT := $(CURDIR)/.tools/$(LINT_VERSION)/golangci-lint
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := $(CURDIR)/.tools/apidiff-$(APIDIFF_VERSION)/apidiff

# The packages, besides proptest's, with tests that need the build tag "explore".
EXPLORED = $(filter-out ./proptest/%,$(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build explore' .))))

# The race detector makes these tests several times slower, and has little to find in them: they
# check the model or the checkers, or compare one call at a time. `make test` runs them without it,
# as it does the benchmarks' workloads and simulations. `make soak` runs them all with it.
UNRACED := ^Test(TheKitRejects|EachLawRejects|The(Model|FaultyLedger)Obeys|AFailureShrinks|ScriptsReach|HistoriesReach
UNRACED := $(UNRACED)|TheGateEqualsTheModel|WaitsThatRunOutTogetherEnd|TheBulkheadFollowsItsModelWhile|TheTotalIsDivided)

# This bound is only there to end a hang. With go test's own, a slow machine could fail sound tests.
TEST := test -timeout=60m

SEED := $(or $(SOAK_SEED),$(shell date +%s))

# Otherwise each test binary sleeps for a second as it exits.
export GORACE ?= atexit_sleep_ms=0

.PHONY: help demo demo-2pc demo-cluster demo-chain lint api bench bench-cluster bench-overload bench-backends charts
.PHONY: test test-computing test-waiting test-explore test-threads
.PHONY: soak soak-race soak-gate soak-backpressure soak-bulkhead soak-cluster soak-adaptive soak-origin

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

demo: ## Overload a loopback server with and without a gate (flags: ARGS=-h)
	@go run ./examples/overload $(ARGS)

demo-2pc: ## Overload two-phase commit on a throwaway PostgreSQL (flags: ARGS=-h)
	@go -C examples/coordinator run . $(ARGS)

demo-cluster: ## Share one limit among three processes on a throwaway etcd (flags: ARGS=-h)
	@go -C examples/cluster run . $(ARGS)

demo-chain: ## Overload the last of three services, with and without propagation (flags: ARGS=-h)
	@go -C examples/chain run . $(ARGS)

test: ## Run every module's tests
	@$(MAKE) --no-print-directory -j4 test-computing test-explore test-waiting
	@# go test hides the advice that comes with a skip.
	@go -C examples/coordinator test -race -v -run IsInstalled ./internal/scratch | sed -n '/skipping/p'
	@go -C contrib/promgate test -race -v -run IsInstalled . | sed -n '/skipping/p'
	@go test -race -v -run IsInstalled ./debuggate | sed -n '/skipping/p'

test-computing:
	go $(TEST) -race -skip '$(UNRACED)' ./...
	go $(TEST) -run 'Alloc|Memory|$(UNRACED)' ./...
	go -C bench $(TEST) -race -skip EverySideRuns ./...
	go -C bench $(TEST) -run EverySideRuns ./internal/workload
	go -C bench/overload $(TEST) ./...

test-waiting: $(WAITING:%/=test-in/%)

test-in/%:
	go -C $* $(TEST) -race ./...

test-explore:
	go $(TEST) -tags explore ./proptest/explore/...
	go $(TEST) -tags explore -run UnderEverySchedule $(EXPLORED)

# More threads than cores get preempted where a small machine's never are.
test-threads: ## Run the root module's tests again, on 16 threads
	GOMAXPROCS=16 go $(TEST) -race -count=1 -skip '$(UNRACED)' ./...

soak: soak-race soak-gate soak-backpressure soak-bulkhead soak-cluster soak-adaptive soak-origin ## Run the verification long, with fresh seeds

soak-race:
	GOMAXPROCS=16 go test -count=1 -timeout=0 -race -run '$(UNRACED)' ./proptest ./bulkhead
	go -C bench test -count=1 -timeout=0 -race ./...
	go -C bench/overload test -count=1 -timeout=0 -race ./...

soak-gate:
	@bash proptest/soak.sh

soak-backpressure:
	go test -count=1 -timeout=0 -run 'FollowsItsModel|OldestWaiterIsServed' ./backpressure -rapid.checks 20000 -rapid.seed $(SEED)

soak-bulkhead:
	go test -count=1 -timeout=0 -run Model ./bulkhead -rapid.checks 20000 -rapid.seed $(SEED)
	go test -count=1 -timeout=0 -tags explore -run UnderEverySchedule ./bulkhead -preemptions 2 -small 0 -samples 5000 -seed $(SEED)

soak-adaptive:
	go test -count=1 -timeout=0 ./adaptive/internal/... -rapid.checks 5000 -rapid.seed $(SEED)
	go -C bench/overload test -count=1 -timeout=0 -run ReportRandomMixtures -report -mixtures 1000 -seed $(SEED)

soak-origin:
	go test -run '^$$' -fuzz ParseOrigin -fuzztime 1m .

soak-cluster:
	go -C contrib/etcdgate test -count=1 -timeout=0 ./internal/plan -rapid.checks 100000 -rapid.seed $(SEED)
	go -C contrib/etcdgate test -count=1 -timeout=0 -run UnderAnyFaults . -schedules 5000 -seed $(SEED)
	go -C contrib/etcdgate test -run '^$$' -fuzz Decoding -fuzztime 1m ./internal/protocol
	go -C examples/cluster test -count=3 -timeout=0 . -strict

lint: $(LINT) ## Run go vet and golangci-lint on all code
	@set -ex; for module in $(MODULES); do (cd $$module; go vet ./...; $(LINT) run ./...); done
	go vet -tags explore ./...
	$(LINT) run --build-tags explore ./...

api: $(APIDIFF) ## Check that the changelog names each break of the released API
	@bash .ci/api-check $(APIDIFF)

bench: ## Compare speed with the peers, and redraw the chart (flags: ARGS=-h)
	@go -C bench run ./cmd/compare $(or $(ARGS),-chart ../docs/performance.svg)

bench-overload: ## Simulate overload with shedding, the self-tuning limit and its peers (flags: ARGS=-peers=false)
	@go -C bench/overload test -timeout 30m -run Report -report $(ARGS)

bench-backends: ## Overload a CPU-bound handler and a throwaway PostgreSQL (flags: ARGS=-h)
	@go -C bench/overload run ./cmd/backends $(ARGS)

charts: ## Redraw the charts of goodput and of the self-tuning limit
	@go -C bench/overload test -run Chart -charts ../../docs

bench-cluster: ## Measure the shared limit: the cost of a call, and use and writes on a real etcd
	@go -C contrib/etcdgate test -run '^$$' -bench Do -count 5 .
	@go -C examples/cluster test -run '^$$' -bench MovingDemand -benchtime 10x .

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
