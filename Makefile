# `make` builds build/bpfprof and installs nothing. `make demo`, `test`, `bench`, `lint`, `deb` and
# `dist` first install the Debian packages that they need; scripts/packages lists them.
# V=1 shows the commands. docs/testing.md describes the targets that test.

NATIVE_ARCH := $(shell uname -m)
OTHER_ARCH := $(filter-out $(NATIVE_ARCH),x86_64 aarch64)
ARCH ?= $(NATIVE_ARCH)

# `make ARCH=aarch64` cross-builds build/aarch64/bpfprof, against libraries that it downloads.
ifneq ($(ARCH),$(NATIVE_ARCH))
BUILD ?= build/$(ARCH)
SYSROOT := $(abspath $(BUILD))/sysroot
CC := $(ARCH)-linux-gnu-gcc --sysroot=$(SYSROOT)
endif
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
# Debian's own interpreter, which is the one that its python3-* packages serve.
PYTHON ?= /usr/bin/python3

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Werror
INCLUDES := -D_GNU_SOURCE -Iuser -Ibpf -Ibpf/shared/$(ARCH) -isystem $(BUILD)/generated
USER_FLAGS := -std=gnu11 $(WARNINGS) $(INCLUDES)
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -Wno-unused-parameter \
	-Ibpf -Ibpf/shared/$(ARCH) -Ibpf/walker/$(ARCH) -Ivmlinux -Ivmlinux/$(ARCH) $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(ARCH)-linux-gnu
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LIBRARIES := -lbpf -ldw -lelf -liberty -ljansson -lprotobuf-c -llzma -lzstd -ldeflate -lz -lZydis -lncursesw -ltinfo -lm

# A folder named for an architecture holds what only that architecture builds.
SOURCES := $(wildcard user/*/*.c user/*/*/*.c user/*/*/$(ARCH)/*.c user/capture/runtimes/*/*.c)
BPF_SOURCES := $(wildcard bpf/objects/*.bpf.c)
WEB_SOURCES := $(wildcard $(addprefix user/render/web/*.,css html js))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c tests/unit/$(ARCH)/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

GENERATED := $(BPF_SOURCES:bpf/objects/%.bpf.c=$(BUILD)/generated/%.skel.h) $(BUILD)/generated/pprof.pb-c.h \
	$(BUILD)/generated/page_assets.h
OBJECTS := $(SOURCES:%.c=$(BUILD)/plain/%.o) $(BUILD)/generated/pprof.pb-c.o
SANITIZED_OBJECTS := $(SOURCES:%.c=$(BUILD)/sanitized/%.o) $(BUILD)/generated/pprof.pb-c.o
# A cross build's unit tests run under emulation, which is too slow for sanitizers.
ifdef SYSROOT
SANITIZERS :=
SANITIZED_OBJECTS := $(OBJECTS)
endif
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
PARALLEL := $(MAKE) --no-print-directory -j$(shell nproc)

# $(call say,STEP,FILE) prints a short line in place of a recipe's commands, unless V=1 or -s is given.
ifneq ($(V),1)
.SILENT:
QUIETLY := --silent
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
say = printf '  %-8s %s\n' $(1) $(2)
endif
endif

.PHONY: all clean demo bench lint layers tidy format compile_commands.json
.PHONY: test test-quick unit-test integration-test test-sanitized test-sanitized-brief
.PHONY: test-runtimes test-guest cross-build guest-unit-tests
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/bpfprof

$(BUILD)/packages-checked: scripts/packages scripts/fetch
	@mkdir -p $(BUILD)/generated
ifdef SYSROOT
	@folder=$$(scripts/fetch sysroot $(ARCH)) && ln -sfn "$$folder" $(SYSROOT)
endif
	@ARCH=$(ARCH) CC="$(CC)" CLANG="$(CLANG)" scripts/packages check
	@touch $@

$(BUILD)/generated/%.bpf.o: bpf/objects/%.bpf.c | $(BUILD)/packages-checked
	$(call say,BPF,$<)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -MT $@ -MF $(@:.o=.d) -c $< -o $@.dwarf
	$(BPFTOOL) gen object $@ $@.dwarf

$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.bpf.o
	$(call say,GEN,$@)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/profile/formats/%.proto | $(BUILD)/packages-checked
	$(call say,PROTOC,$<)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/page_assets.h: scripts/embed $(WEB_SOURCES) | $(BUILD)/packages-checked
	$(call say,GEN,$@)
	scripts/embed $(WEB_SOURCES) > $@

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call say,CC,$<)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/plain/%.o: %.c | $(BUILD)/packages-checked $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC,$<)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/sanitized/%.o: %.c | $(BUILD)/packages-checked $(GENERATED)
	@mkdir -p $(@D)
	$(call say,CC-ASAN,$<)
	$(CC) $(USER_FLAGS) -O1 -g $(SANITIZERS) -MD -MP -c $< -o $@

$(addsuffix /tests/unit/%,$(BUILD)/sanitized $(BUILD)/commands tidy): USER_FLAGS += -Itests/unit
$(BUILD)/sanitized/%/test_unwind_step.o $(BUILD)/commands/%/test_unwind_step.c.json \
	tidy/%/test_unwind_step.c: USER_FLAGS += -iquote bpf/shared/aarch64

$(BUILD)/bpfprof: $(BUILD)/plain/user/main.o $(OBJECTS)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

# As shared libraries, UBSan would ignore log_path and ASan would refuse a test's LD_PRELOAD.
$(BUILD)/sanitized/bpfprof: $(BUILD)/sanitized/user/main.o $(SANITIZED_OBJECTS)
	$(call say,LINK,$@)
	$(CC) $(SANITIZERS) -static-libasan -static-libubsan $^ $(LIBRARIES) -o $@

$(BUILD)/score_rules: $(patsubst %.c,$(BUILD)/plain/%.o,$(wildcard tests/oracle/*.c)) $(OBJECTS)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/sanitized/libbpfprof.a: $(SANITIZED_OBJECTS) $(UNIT_SUPPORT:%.c=$(BUILD)/sanitized/%.o)
	$(call say,AR,$@)
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libbpfprof.a
	@mkdir -p $(@D)
	$(call say,LINK,$@)
	$(CC) $(SANITIZERS) $^ $(LIBRARIES) -lcmocka -o $@

unit-test: $(UNIT_TESTS)
	$(MAKE) --no-print-directory --keep-going $(UNIT_TESTS:$(BUILD)/unit/%=unit-test/%)

unit-test/%: $(BUILD)/unit/%
	scripts/unit-test $<

INTEGRATION_TESTS := tests/integration
# A test spends some of its time waiting, so it takes three at once to keep two cores busy.
TEST_WORKERS := 3
integration-test: all $(BUILD)/score_rules
	BPFPROF=$(abspath $(BUILD)/bpfprof) $(PYTHON) -m pytest $(INTEGRATION_TESTS) -n $(TEST_WORKERS) --dist loadfile $(PYTEST_FLAGS)

SANITIZED_TESTS := tests/integration
test-sanitized-brief: SANITIZED_TESTS := $(patsubst %,tests/integration/test_%.py,faults waits errors spans)
test-sanitized test-sanitized-brief:
	scripts/packages install build test
	$(PARALLEL) $(BUILD)/sanitized/bpfprof $(BUILD)/score_rules
	BPFPROF=$(abspath $(BUILD)/sanitized/bpfprof) $(PYTHON) -m pytest $(SANITIZED_TESTS) -n 2 --dist loadfile $(PYTEST_FLAGS)

test:
	scripts/packages install build test
	$(PARALLEL) all unit-test
	$(PARALLEL) integration-test

QUICK_TESTS = $(addprefix tests/integration/,$(shell grep ^test_ tests/integration/quick.txt))

test-quick:
	scripts/packages install build test
	$(PARALLEL) all unit-test
	$(PARALLEL) integration-test INTEGRATION_TESTS='$(QUICK_TESTS)'

# The builds that Debian lacks: all that scripts/runtimes knows, or those in RUNTIMES.
# One of them is OpenTelemetry's own decoder, for what the agent pushes.
RUNTIME_TESTS := $(patsubst user/capture/runtimes/%/,tests/integration/test_%.py, \
	$(sort $(dir $(wildcard user/capture/runtimes/*/*.c)))) tests/integration/test_push.py
test-runtimes:
	scripts/packages install build test
	$(PARALLEL) all
	scripts/runtimes $(abspath $(BUILD))/runtimes $(RUNTIMES)
	BPFPROF=$(abspath $(BUILD)/bpfprof) BPFPROF_RUNTIMES=$(abspath $(BUILD))/runtimes \
		$(PYTHON) -m pytest $(RUNTIME_TESTS) -m installed -n 2 $(PYTEST_FLAGS)

# The native guests run while the other architecture is built, and then beside its guests.
test-guest:
	scripts/packages install build guest
	$(PARALLEL) all
	$(PARALLEL) --output-sync guest-test/$(NATIVE_ARCH) guest-test/$(OTHER_ARCH)

guest-test/$(OTHER_ARCH): cross-build
guest-test/%: all
	BPFPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/guest --arch=$* $(PYTEST_FLAGS)

cross-build:
	$(MAKE) $(QUIETLY) ARCH=$(OTHER_ARCH) BUILD=$(BUILD)/$(OTHER_ARCH) all guest-unit-tests

guest-unit-tests: $(filter %/test_unwind_oracle,$(UNIT_TESTS))

demo:
	scripts/packages install build demo
	$(call say,BUILD,$(BUILD)/bpfprof)
	$(PARALLEL) $(QUIETLY) all
	scripts/demo $(BUILD)

bench:
	scripts/packages install build bench
	$(PARALLEL) all $(BUILD)/score_rules
	BPFPROF=$(abspath $(BUILD)/bpfprof) $(PYTHON) -m tests.bench $(BENCH_FLAGS)

include tests/fuzz/fuzz.mk

FORMATTED = $(shell find bpf examples packaging user vmlinux tests -name '*.[ch]' -o -name '*.cc')
TIDIED := $(SOURCES) user/main.c packaging/archive/launcher.c $(UNIT_SOURCES) $(UNIT_SUPPORT) $(wildcard tests/fuzz/*.c tests/oracle/*.c tests/workloads/*.c)

# Nearly all of clang-tidy's time goes to the few functions whose paths the analyser never exhausts,
# so it gives up on one sooner. Without carets, clang does not count the warnings that it hid.
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=50000 -fno-caret-diagnostics

JNI_HEADERS := /usr/lib/jvm/default-java/include
tidy/%/java_native.c $(BUILD)/commands/%/java_native.c.json: \
	USER_FLAGS += -isystem $(JNI_HEADERS) -isystem $(JNI_HEADERS)/linux

tidy: $(TIDIED:%=tidy/%) $(BPF_SOURCES:%=tidy/%)

tidy/bpf/%: | $(BUILD)/packages-checked
	$(call say,TIDY,bpf/$*)
	clang-tidy --quiet bpf/$* -- $(BPF_FLAGS) $(TIDY_FLAGS)

tidy/%: | $(GENERATED)
	$(call say,TIDY,$*)
	clang-tidy --quiet $* -- $(USER_FLAGS) $(TIDY_FLAGS)

# For clangd. Clang writes each file's entry (-MJ) while it does no more than follow includes (-M).
# The list is always joined afresh, so that a file that was removed leaves it. A header that is open
# by itself has unused functions, so that warning is off.
WRITE_ENTRY = -Wno-unused-function -M -MG -MF /dev/null -MJ $@ $<

compile_commands.json: $(patsubst %,$(BUILD)/commands/%.json,$(TIDIED) $(BPF_SOURCES)) | $(GENERATED)
	$(call say,GEN,$@)
	{ echo '['; sed '$$s/,$$//' $^; echo ']'; } > $@

$(BUILD)/commands/bpf/%.json: bpf/% Makefile | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WRITE_ENTRY)

$(BUILD)/commands/%.json: % Makefile tests/fuzz/fuzz.mk packaging/rules.mk | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(CPPFLAGS) $(WRITE_ENTRY)

layers: $(BUILD)/plain/user/main.o $(OBJECTS)
	$(call say,LINT,layers)
	$(PYTHON) -m tests.lint.layers user $(BUILD)/plain/user bpf

lint:
	scripts/packages install build lint
	$(call say,LINT,clang-format)
	clang-format --dry-run -Werror $(FORMATTED)
	$(PARALLEL) $(QUIETLY) layers tidy
	$(call say,LINT,tsc)
	tsc --project user/render/web
	$(call say,LINT,shellcheck)
	shellcheck .ci/run scripts/* tests/guest/init tests/guest/commands packaging/archive/pack packaging/interface packaging/completion.bash
	$(call say,LINT,black)
	$(PYTHON) -m black --check --quiet tests
	$(call say,LINT,flake8)
	$(PYTHON) -m flake8 tests
	$(call say,LINT,mypy)
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy -p tests.bench -p tests.lint \
		$(addprefix -m tests.deploy.,cluster node profiles shipped)

format:
	clang-format -i $(FORMATTED)
	$(PYTHON) -m black --quiet tests

clean:
	$(call say,CLEAN,$(BUILD))
	$(RM) -r $(BUILD)

include packaging/rules.mk
include tests/deploy/deploy.mk

-include $(shell find $(BUILD)/generated $(BUILD)/plain $(BUILD)/sanitized -name '*.d' 2>/dev/null)
