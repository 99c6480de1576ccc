BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
PIP := "$(BIN)/python" -m pip install --constraint constraints.txt
ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI,http_proxy,https_proxy,no_proxy)
# Our modules read bytecode, and write none.
COMPILE := "$(BIN)/python" -m compileall -q plugins
TWO_AT_ONCE = --numprocesses=2 --dist=loadgroup --no-loadscope-reorder
VENV = $(CURDIR)/.venv-$*
# These sanity tests first download a script from Ansible's own server.
SKIP = ansible-doc changelog import pep8 pylint runtime-metadata validate-modules yamllint

.PHONY: help install demo demo-fleet onboard test pytest lint sanity soak bench docs interface test-oldest test-newest
.NOTPARALLEL:

help:
	@echo 'make demo                   onboard a simulated site on this machine'
	@echo 'make demo-fleet             run a simulated GPU cluster and write its report; needs no root'
	@echo 'make onboard INVENTORY=...  onboard real devices; ARGS=... goes to ansible-playbook'
	@echo 'make install                make .venv, and nothing else'
	@echo 'make test                   linters, unit tests, Molecule and the lab tests'
	@echo 'make test-oldest            pytest on the oldest supported ansible-core; also test-newest'
	@echo 'make sanity                 ansible-test sanity; SKIP= adds the tests that need the internet'
	@echo 'make docs                   write docs/reference from the source'
	@echo 'make interface              record what was added to the public interface'
	@echo 'make soak                   the long lab runs, which CI leaves out; ARGS=... goes to pytest'
	@echo 'make bench                  the benchmarks; ARGS=--only=NAME runs one'

install: .venv/.installed
	@$(COMPILE)

demo:
	@cat tests/lab/demo.txt
	@$(MAKE) --silent .venv/.installed-lab
	@# First, so that root leaves no files in the checkout.
	@$(COMPILE) tests
	@$(ROOT) "$(BIN)/python" -m tests.lab demo

demo-fleet:
	@$(MAKE) --silent .venv/.installed-lab
	@$(COMPILE)
	@"$(BIN)/python" -m tests.lab.demo_fleet

onboard:
	@test -n "$(INVENTORY)" || { echo 'Name the inventory: make onboard INVENTORY=site.devices.yml' >&2; exit 2; }
	@$(MAKE) --silent install
	@ANSIBLE_STDOUT_CALLBACK=$${ANSIBLE_STDOUT_CALLBACK:-accelfleet.core.progress} \
	"$(BIN)/ansible-playbook" accelfleet.core.onboard -i "$(patsubst ~/%,$(HOME)/%,$(INVENTORY))" $(ARGS)

test: lint pytest

pytest: .venv/.installed-test
	$(if $(CI),$(ROOT)) "$(BIN)/python" -m pytest $(TWO_AT_ONCE) $(ARGS)

test-oldest test-newest: test-%:
	tools/make-core-venv.sh $* "$(VENV)"
	$(if $(CI),$(ROOT)) env PATH="$(VENV)/bin:$$PATH" python -m pytest $(ARGS)

lint: .venv/.installed-test sanity
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	"$(BIN)/ansible-lint" </dev/null

sanity: .venv/.installed
	tools/sanity.sh $(SKIP:%=--skip-test %)

docs: .venv/.installed-test
	"$(BIN)/python" -m tools.manual.reference

interface: .venv/.installed-test
	"$(BIN)/python" -m tools.manual.snapshot

soak: .venv/.installed-test
	$(ROOT) "$(BIN)/python" -m pytest tests/soak $(TWO_AT_ONCE) $(ARGS)

bench: .venv/.installed-test
	"$(BIN)/python" -m tests.benchmarks $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	@tools/make-venv.sh
	@tools/quietly.sh 'Installing Ansible and the collection into .venv (a minute or two)' $(PIP) --editable .
	@touch $@

.venv/.installed-%: .venv/.installed
	@tools/quietly.sh 'Installing the $* tools into .venv' $(PIP) --editable '.[$*]'
	@touch $@
