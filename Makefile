# Every target sets up what it needs in .venv. `make run RANKS=4 ARGS="tree.nwk --hom height"` passes options.
PYTHON ?= python3
VENV ?= .venv
RANKS ?= 16
CHUNKS ?= 3000
NODES ?= 3e8
# The newest Python that numba supports, and the tests that lean on the interpreter's own ways.
NEWEST_PYTHON ?= 3.15
NEWEST_VENV = $(VENV)-$(NEWEST_PYTHON)
NEWEST_TESTS = tests/facade/test_apps.py tests/native/test_native.py tests/homomorphisms/test_own_homs.py \
	tests/inputs/test_sources.py -k 'not (test_own_homs or test_sources) or fingerprint or never_imported or cherries or several_streams'
LOWEST_VENV = $(VENV)-lowest
WHEEL_VENV = $(VENV)-wheel
ARM = $(VENV)-arm
PLAIN = not (spark or slurm or hosts or s3 or postgres)
BIN = $(VENV)/bin
# Without bytecode, every rank of every test would compile our sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-more test-bounds test-newest test-lowest test-spark test-s3 test-postgres test-slurm test-hosts \
	test-wheel test-arm wheel lint paper bench clean

run: $(VENV)/has-mpich
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m bsp.run $(ARGS)

test: $(VENV)/has-mpich $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -q -m 'not more and $(PLAIN)' $(ARGS)

test-more: $(VENV)/has-mpich $(VENV)/has-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -q -m 'more and $(PLAIN)' $(ARGS)

# numba checks no bounds unless it is told to; this also shows that we do not need AVX2.
test-bounds: $(VENV)/has-mpich $(VENV)/has-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CPU_NAME=generic $(BIN)/python -m pytest -n 2 --dist worksteal -q -m 'kernels and not spark' $(ARGS)

test-newest: | $(NEWEST_VENV)/bin/python
	$(MAKE) $(NEWEST_VENV)/has-mpich,test VENV=$(NEWEST_VENV)
	$(NEWEST_VENV)/bin/python -m pytest -q $(NEWEST_TESTS) $(ARGS)

test-lowest: $(LOWEST_VENV)/pins.txt
	PIP_CONSTRAINT=$(abspath $<) $(MAKE) $(LOWEST_VENV)/has-mpich,test,s3,spark VENV=$(LOWEST_VENV)
	$(LOWEST_VENV)/bin/python -m pytest -n 2 --dist worksteal -q -m 'lowest or not more and $(PLAIN)' $(ARGS)

test-spark: $(VENV)/has-test $(VENV)/has-connect
	$(BIN)/python -m pytest -q -m spark $(ARGS)

test-s3: $(VENV)/has-test $(VENV)/has-s3 | $(VENV)/minio
	HILLFOLD_MINIO=$(VENV)/minio/bin/minio $(BIN)/python -m pytest -q -m s3 $(ARGS)

# It needs Debian's postgresql, and starts a server of its own.
test-postgres: $(VENV)/has-mpich $(VENV)/has-test
	$(BIN)/python -m pytest -q -m postgres $(ARGS)

# These two need root and some Debian packages; see CONTRIBUTING.md.
test-slurm: $(VENV)/has-mpich $(VENV)/has-test
	tests/clusters/with-slurm $(BIN)/python -m pytest -n 3 -q -m slurm $(ARGS)

test-hosts: $(VENV)/has-mpich $(VENV)/has-test
	$(BIN)/python -m pytest -q -m hosts $(ARGS)

test-wheel:
	PYTHON=$(PYTHON) tests/clusters/check-wheel

# It needs Debian's qemu-user.
test-arm: $(VENV)/has-test $(ARM)/python
	PYTHON=$(abspath $(BIN))/python tests/clusters/check-arm $(ARM) $(ARGS)

# A source archive, and from it a wheel with every level's kernels, in dist/.
wheel: $(WHEEL_VENV)/bin/wheel
	rm -rf build/dist
	HILLFOLD_LEVELS=$${HILLFOLD_LEVELS-all} $(WHEEL_VENV)/bin/pyproject-build --outdir build/dist
	$(WHEEL_VENV)/bin/python -m shipping.platform_tag build/dist/*.whl
	mkdir -p dist
	mv build/dist/* dist

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make paper NODES=3e6 RANKS=4 CHUNKS=64`; by default it has two ranks. The tables and figures go to benchmarks/results.
paper: $(VENV)/has-mpich $(VENV)/has-paper
	$(BIN)/python -m benchmarks paper --ranks $(if $(filter file,$(origin RANKS)),2,$(RANKS)) --chunks $(CHUNKS) --scale $$($(BIN)/python -c 'print($(NODES) / 3e8)') $(ARGS)

bench: $(VENV)/has-mpich $(VENV)/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) $(NEWEST_VENV) $(LOWEST_VENV) $(WHEEL_VENV) $(ARM) build dist *.egg-info benchmarks/data benchmarks/results

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(NEWEST_VENV)/bin/python:
	micromamba create --yes --quiet --prefix $(abspath $(NEWEST_VENV)) --channel conda-forge python=$(NEWEST_PYTHON) pip

$(WHEEL_VENV)/bin/wheel:
	$(PYTHON) -m venv $(WHEEL_VENV)
	$(WHEEL_VENV)/bin/python -m pip install --quiet --disable-pip-version-check build pyelftools 'wheel>=0.40'

$(ARM)/python: pyproject.toml tests/clusters/make-arm-python | $(BIN)/python
	PYTHON=$(BIN)/python tests/clusters/make-arm-python $(ARM)

# Every lower bound that pyproject.toml declares, as an exact version.
$(LOWEST_VENV)/pins.txt: pyproject.toml
	mkdir -p $(@D)
	sed -nE '/^\[project]/,$$ p' $< | grep -oE '"[A-Za-z][A-Za-z0-9._-]*>=[0-9.]+' | tr -d '"' | sed 's/>=/==/' > $@

$(VENV)/minio: | $(BIN)/python
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge minio-server

# `has-a,b` installs two extras in one call.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	for extra in $* $$(echo $* | tr , ' '); do touch $(VENV)/has-$$extra; done
