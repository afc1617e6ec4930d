# The front door to the CMake build. docs/development.md describes each target.

BUILD ?= build
PREFIX ?= /usr/local
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 30
JOBS ?= $(shell nproc)

# $(call build,FOLDER,OPTIONS,TARGET) configures and builds, or names the packages that are missing.
define build
	@cmake -S . -B "$(1)" -G Ninja --log-level=WARNING $(2) $(CMAKE_FLAGS) \
		|| { scripts/debian-packages name build; exit 1; }
	@cmake --build "$(1)" --parallel $(JOBS) --target $(or $(3),all)
endef
need = @scripts/debian-packages install build $(1)
ctest = ctest --output-on-failure --no-tests=error --parallel $(JOBS) --test-dir

.PHONY: all demo test lint clean
.NOTPARALLEL:

all:
	$(call build,$(BUILD))

demo:
	$(call need,demo)
	$(call build,$(BUILD))
	"$(BUILD)/stacklark" record -- sqlite3 :memory: <tests/workloads/heavy.sql
	"$(BUILD)/stacklark" report

test:
	$(call need,test package)
	$(call build,$(BUILD),-DSTACKLARK_TESTS=ON)
	$(ctest) "$(BUILD)"

lint:
	$(call need,test lint)
	$(call build,$(BUILD),-DSTACKLARK_TESTS=ON)
	BUILD="$(BUILD)" scripts/lint

clean:
	rm -rf "$(BUILD)"
