# Set PG_CONFIG to build against a Postgres of your own, and CHROMIUM to test in a browser of your own.
.PHONY: dev test lint test-rust test-extension test-node build install deb freeze fuzz bench extension ship setup setup-test
.NOTPARALLEL:

PUNCHLIST = examples/punchlist

dev: extension ship
	exec target/debug/ship dev --offline --schema $(PUNCHLIST)/schema.sql --seed $(PUNCHLIST)/seed.sql --app $(PUNCHLIST)/app $(if $(PORT),--port $(PORT))

test: lint test-rust test-extension test-node

lint: setup-test
	.ci/lint

test-rust: setup
	.ci/cargo test --workspace --exclude ship_sync

test-extension: setup
	.ci/test-extension $(TESTS)

test-node: setup-test extension ship
	.ci/cargo build --package shiprel --example verdicts
	.ci/test-node $(TESTS)

build: setup
	.ci/extension release
	.ci/cargo build --release --package ship --package ship-bench

# Under sudo it takes what you have built as yourself.
install: $(if $(SUDO_USER),,build)
	.ci/install release extension "$(DESTDIR)"
	.ci/install release ship "$(DESTDIR)$(or $(PREFIX),/usr/local)"

deb: build
	.ci/deb release target/deb

freeze: setup-test extension ship
	.ci/freeze

fuzz: setup
	.ci/fuzz $(or $(SECONDS_EACH),600) $(TARGETS)

bench: setup-test build
	$(if $(ZERO_NODE),.ci/zero)
	target/release/ship-bench $(CASES)

extension: setup
	.ci/extension debug

ship: setup
	.ci/cargo build --package ship

setup:
	@.ci/setup build

setup-test:
	@.ci/setup test
