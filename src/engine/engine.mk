# How the engine is compiled, for the extension, the engine's tests and the benchmarks alike.
# The including Makefile sets ROOT (the checkout), BUILD (where objects go), CC and COMPILE.

ifeq ($(origin CC),default)
CC := $(if $(shell command -v cc),cc,gcc)
endif

# Contraction would make a float8 result depend on the CPU.
# A callback has a fixed signature, whether or not it needs each argument.
# assert() is on under a sanitizer.
ENGINE_FLAGS = -I$(ROOT)/src -pthread -ffp-contract=off -fno-math-errno -MMD -MP \
	-Wall -Wextra -Wno-unused-parameter $(if $(findstring -fsanitize,$(COMPILE)),,-DNDEBUG)

SIMD_WIDTHS = baseline $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),avx2 avx512)
SIMD_FLAGS_avx2 = -mavx2 -mfma -mbmi -mbmi2
SIMD_FLAGS_avx512 = $(SIMD_FLAGS_avx2) -mavx512f -mavx512dq -mavx512bw -mavx512vl

# The objects for some sources. A file named *_kernels.c is built once per vector width.
objects = $(patsubst $(ROOT)/%.c,$(BUILD)/%.o,$(filter-out %_kernels.c,$(1))) \
	$(foreach width,$(SIMD_WIDTHS),\
		$(patsubst $(ROOT)/%.c,$(BUILD)/%.$(width).o,$(filter %_kernels.c,$(1))))

ENGINE_OBJECTS = $(call objects,$(wildcard $(ROOT)/src/engine/*/*.c))

$(BUILD)/%.o: $(ROOT)/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(ENGINE_FLAGS) -c $< -o $@

define kernel_rule
$$(BUILD)/%.$(1).o: $$(ROOT)/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $$(ENGINE_FLAGS) -O3 $$(SIMD_FLAGS_$(1)) -DSIMD_WIDTH=$(1) -c $$< -o $$@
endef
# For every width, because PGXS may yet change CC, and with it SIMD_WIDTHS.
$(foreach width,baseline avx2 avx512,$(eval $(call kernel_rule,$(width))))

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
