/* The part of kernel_types.h that is particular to arm64. */
#pragma once

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
