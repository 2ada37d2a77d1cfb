/* The part of kernel_types.h that is particular to x86-64. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
};
