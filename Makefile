TESTIMATE := target/release/testimate

.PHONY: demo build test lint bench tools

## Build, then recommend a set-up for the FullTeaching suite.
demo: build
	$(TESTIMATE) recommend problems/fullteaching.toml

build: tools
	cargo build --release --locked

test: tools
	cargo test --locked

## Formatting, clippy and the API docs.
lint: tools
	cargo fmt --check
	cargo clippy --all-targets --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --lib --locked

bench: tools
	cargo bench --locked

## Install what HiGHS needs to build.
tools:
	@sh scripts/install-build-tools.sh
