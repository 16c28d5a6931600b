# Every target needs only Python 3.11 or later: it makes its own environment from constraints.txt.
PYTHON ?= python3
DEV := .venv/bin
DEMO := .venv-demo/bin

.PHONY: demo test lint kafka faults bench pins generated

demo: $(DEMO)/.installed
	$(DEMO)/monitor demo $(ARGS)

test: $(DEV)/.installed
	$(DEV)/python -m pytest $(ARGS)

lint: $(DEV)/.installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy

# Starts Apache Kafka on the local Java and prints its address.
kafka: $(DEV)/.installed
	@$(DEV)/python -m tests.support.apache_kafka

faults: $(DEV)/.installed
	$(DEV)/python -m benchmarks.faults $(ARGS)

bench: $(DEV)/.installed
	$(DEV)/python -m benchmarks.speed $(ARGS)

# Rewrites the rules, dashboards, schema and reference tables that are made from the code.
generated: $(DEV)/.installed
	$(DEV)/python -m deploy.generated

# Rewrites constraints.txt from what the development environment holds.
pins:
	$(DEV)/python -m pip freeze --exclude-editable > constraints.txt

$(DEV)/.installed: EXTRA := dev
$(DEMO)/.installed: EXTRA := demo
%/bin/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.11")'
	test -x $*/bin/pip || $(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[$(EXTRA)]'
	@touch $@
