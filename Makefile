TESTIMATE := target/release/testimate
PYTHON_TOOLS := target/python/bin
CHECKERS := $(CURDIR)/target/checkers
WITH_CHECKERS := CONDA_PREFIX="$(CHECKERS)" JAVA_HOME="$(CHECKERS)/lib/jvm" \
	PATH="$(CURDIR)/$(PYTHON_TOOLS):$(CHECKERS)/bin:$$PATH"
SEED ?= 1

.PHONY: demo build test test-real test-servers lint bench race tools

## Build, then recommend a set-up for the FullTeaching suite.
demo: build
	$(TESTIMATE) recommend problems/fullteaching.toml

build: tools
	cargo build --release --locked

test: tools
	cargo test --locked

## What is generated, handed to real programs.
test-real: tools $(PYTHON_TOOLS)/ruff target/checkers/ready
	sh scripts/install-debian.sh chromium fonts-dejavu-core default-jdk-headless maven libsurefire-java \
		libmaven-compiler-plugin-java libmaven-resources-plugin-java libmaven-jar-plugin-java junit4 gradle
	$(WITH_CHECKERS) cargo test --locked --test real

## Experiments and replay, against real servers on loopback.
test-servers: tools target/checkers/ready target/providers/ready
	sh scripts/install-debian.sh openssh-server openssh-client nginx-light apache2-bin tomcat10 libpostgresql-jdbc-java \
		libmariadb-java mariadb-server postgresql redis-server procps curl tcpdump tshark
	$(WITH_CHECKERS) cargo test --locked --test servers -- --test-threads 2

target/providers/ready:
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/target/providers" --channel conda-forge \
		terraform-provider-aws=6 terraform-provider-google=7 terraform-provider-azurerm=4
	touch $@

target/checkers/ready: scripts/install-checkers.sh
	sh $<
	touch $@

## Formatting, clippy and the API docs; ruff and mypy.
lint: tools $(PYTHON_TOOLS)/ruff
	cargo fmt --check
	cargo clippy --all-targets --test real --test servers --locked -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --lib --locked
	$(PYTHON_TOOLS)/ruff check --no-cache --config scripts/pyproject.toml benches templates tests
	$(PYTHON_TOOLS)/mypy --config-file scripts/pyproject.toml benches templates

bench: tools
	cargo bench --locked

## Against CP-SAT, side by side: about 20 minutes.
race: build $(PYTHON_TOOLS)/ruff
	$(PYTHON_TOOLS)/python -B benches/race/generate.py target/race $(SEED)
	status=0; $(PYTHON_TOOLS)/python -B benches/race/race.py $(TESTIMATE) target/race || status=1; \
	for family in tight odd scale; do \
		$(PYTHON_TOOLS)/python -B benches/race/hard.py $$family $(TESTIMATE) target/hard $(SEED) || status=1; \
	done; exit $$status

$(PYTHON_TOOLS)/ruff: scripts/requirements.txt | tools
	python3 -m venv target/python
	$(PYTHON_TOOLS)/pip install --quiet --requirement $<
	touch $@

## Install what HiGHS needs to build, and Python for the independent checker.
tools:
	@sh scripts/install-build-tools.sh
