# Set PG_CONFIG to build against a Postgres of your own, and CHROMIUM to test in a browser of your own.
.PHONY: dev issues test lint test-rust test-extension test-node test-postgres-18 build install deb freeze fuzz bench extension ship client setup setup-test
.NOTPARALLEL:

PUNCHLIST = examples/punchlist

dev: extension ship
	exec target/debug/ship dev --offline --schema $(PUNCHLIST)/schema.sql --seed $(PUNCHLIST)/seed.sql --app $(PUNCHLIST)/app $(if $(PORT),--port $(PORT))

issues: setup-test extension ship
	PATH="$(CURDIR)/target/debug:$$PATH" exec node examples/issues/start.js $(if $(PORT),--port $(PORT))

test: lint test-rust test-extension test-node

lint: setup-test
	scripts/lint

test-rust: setup
	scripts/cargo test --workspace --exclude ship_sync

test-extension: setup
	scripts/test-extension $(TESTS)

test-node: setup-test extension ship client
	scripts/cargo build --package ship-simulator --example verdicts
	scripts/test-node $(TESTS)

test-postgres-18: setup-test ship client
	scripts/test-postgres-18 $(TESTS)

build: setup
	scripts/extension release
	scripts/cargo build --release --package ship --package ship-bench

# Under sudo it takes what you have built as yourself.
install: $(if $(SUDO_USER),,build)
	scripts/install release extension "$(DESTDIR)"
	scripts/install release ship "$(DESTDIR)$(or $(PREFIX),/usr/local)"

deb: build
	scripts/deb release target/deb

freeze: setup-test extension ship client
	scripts/freeze

fuzz: setup
	scripts/fuzz $(or $(SECONDS_EACH),600) $(TARGETS)

bench: setup-test client build
	$(if $(ZERO_NODE),scripts/zero)
	target/release/ship-bench $(CASES)

extension: setup
	scripts/extension debug

ship: setup
	scripts/cargo build --package ship

client: setup
	scripts/build-client

setup:
	@scripts/setup build

setup-test:
	@scripts/setup test
